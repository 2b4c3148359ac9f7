#pragma once

#include "collectives/links/rail_set.hpp"
#include "collectives/transport/log_tap.hpp"
#include "session/device_choice.hpp"
#include "session/job.hpp"

namespace stallmap::links {

struct LinksRequest {
  enum class Pairs { automatic, all, sparse };
  base::Seconds time{};
  Pairs pairs = Pairs::automatic;
  std::optional<base::Bytes> size{};
  std::vector<std::string> nics{};
  bool from_host = true;
  bool loaded = false;
  session::DeviceWish device = session::DeviceWish::automatic;  ///< emulated leaves GPU memory out
  int console = 1;  ///< the file descriptor for what NCCL would print
  /// For a sign-off: more pairs are asked for an echo, MPI carries no data, and only RDMA ports get a GPU.
  bool signs_off = false;
};

/// The job of `links`: each rail in turn, from host memory and then from GPU memory.
class LinksJob final : public session::Job {
 public:
  LinksJob(session::Session& session, LinksRequest request);

  void run() override;
  std::vector<record::Finding> dry_run() override;

  // The steps of run(), for a job that times the rails in its own way. All are collective.

  /// Returns why the job cannot run, or nothing.
  std::string begin();
  /// After begin(). A message if --nics names a port that is not there.
  [[nodiscard]] std::string unknown_nic() const;
  /// After begin(). Stores the rails.
  RailSet& rails();
  /// Before the process's first call to NCCL.
  void tap_nccl();
  /// What the tap has seen.
  void store_transports();
  [[nodiscard]] base::Bytes capacity() const { return capacity_; }
  [[nodiscard]] const std::vector<RailPortRow>& ports() const { return ports_; }
  [[nodiscard]] const world::Placement& placement() const { return placement_; }
  [[nodiscard]] const session::DeviceChoice& device_choice() const { return choice_; }
  [[nodiscard]] bool has_gpu() const { return gpu_ != nullptr; }

 private:
  void open_gpu();
  std::string fit_into_memory();
  [[nodiscard]] std::vector<int> rounds_for(int nodes) const;
  void measure(const std::string& memory);
  /// Gives the probe its share of the time that is left.
  void attempt(const std::string& name, const std::string& step,
               const std::function<session::Result(base::Seconds)>& probe);

  session::Session* session_;
  world::World* world_;
  LinksRequest request_;
  world::Placement placement_;
  session::DeviceChoice choice_;
  std::unique_ptr<device::Device> host_ = device::open_emulated();
  std::unique_ptr<device::Device> gpu_;
  std::optional<transport::LogTap> tap_;
  std::vector<RailPortRow> ports_;
  std::int64_t rail_count_ = 0;
  std::vector<std::string> memories_;
  std::int64_t probes_left_ = 0;
  base::Bytes capacity_ = 0;
  std::optional<RailSet> rails_;
};

}  // namespace stallmap::links
