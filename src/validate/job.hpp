#pragma once

#include <optional>

#include "collectives/links/links.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "validate/probes.hpp"

namespace stallmap::validate {

struct Request {
  base::Seconds time{};
  base::Seconds soak{};  ///< in addition
  std::string data{};
  std::vector<std::string> nics{};
  session::DeviceWish device = session::DeviceWish::automatic;
  int console = 1;  ///< the file descriptor for what NCCL would print
};

/// The job of `stallmap validate`. The site's files and the baseline are in the record before it starts.
class ValidateJob final : public session::Job {
 public:
  ValidateJob(session::Session& session, Request request);

  void run() override;
  std::vector<record::Finding> dry_run() override;

 private:
  /// Returns why the links cannot be tested, or nothing.
  std::string begin();
  [[nodiscard]] base::Seconds elapsed() const { return session_->agreed_elapsed(); }
  /// The time on the session's clock when that share of what is left has passed.
  [[nodiscard]] base::Seconds after_share(double share) const;
  void open_rails();
  void test_rails(base::Seconds spare_until, base::Seconds until, std::int64_t cycle);
  /// `gpu`'s probes get that share of the time that is left, and then `peer`'s do.
  void test_gpus(double gpu_share);
  /// The jobs of other commands store their own settings.
  void restore_settings();
  std::int64_t soak();

  session::Session* session_;
  world::World* world_;
  Request request_;
  base::Seconds end_;
  session::DeviceChoice choice_;
  world::Placement placement_;
  links::LinksJob links_;
  std::vector<links::LinkPass*> passes_;
  double link_rate_ = NAN;
  std::optional<Inventory> inventory_;
  std::optional<gpu::GpuJob> gpu_job_;
  std::optional<peer::PeerJob> peer_job_;
  std::unique_ptr<device::Device> device_;
  std::optional<GroupProbes> groups_;
};

}  // namespace stallmap::validate
