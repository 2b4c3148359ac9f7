#pragma once

#include <optional>
#include <set>

#include "collectives/peer_pace.hpp"
#include "collectives/peer_plan.hpp"
#include "probe/device_choice.hpp"
#include "probe/job.hpp"

namespace stallmap::collectives {

struct PeerRequest {
  core::Seconds time{};
  /// Of core::peer_probe::kTests. Empty for all that apply; a test that is named and cannot run is an error.
  std::set<std::string> tests;
  std::optional<core::Bytes> size;
  /// Whether GPUs that a rank sees beside its own are left alone.
  bool only_own_gpus = false;
};

/// `stallmap peer`.
class PeerJob final : public probe::Job {
 public:
  PeerJob(probe::Session& session, PeerRequest request);
  void run() override;
  std::vector<core::Finding> rehearse() override;

 private:
  /// Collective, as are the rest but the two wants. Returns why the buffers do not fit, or nothing.
  std::string begin();
  std::string settle_capacity();
  [[nodiscard]] bool wants(const std::string& test) const;
  [[nodiscard]] bool wants_host() const;
  core::Seconds agreed_elapsed();
  void skip(const std::string& test);
  /// A quick rate, which is not recorded.
  double try_round(Round round, core::Bytes size);
  core::Bytes settle_size(const std::string& test, const std::vector<Round>& rounds, core::Seconds duration);
  probe::Result measure(const std::string& test, std::vector<Round> rounds, Pace& pace);

  probe::Session* session_;
  world::World* world_;
  PeerRequest request_;
  world::Placement placement_;
  std::unique_ptr<device::Device> device_;
  std::shared_ptr<PeerRig> rig_ = std::make_shared<PeerRig>();
};

}  // namespace stallmap::collectives
