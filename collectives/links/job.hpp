#pragma once

#include "collectives/links/pass.hpp"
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
  int console = 1;                  ///< the file descriptor for what NCCL would print
  std::size_t all_pairs_up_to = 0;  ///< nodes, whatever `pairs` and the time say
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
  /// Stores the rails, checks their paths, and connects those from host memory.
  std::vector<LinkPass> open();
  [[nodiscard]] base::Bytes capacity() const { return capacity_; }
  [[nodiscard]] const std::vector<RailPortRow>& ports() const { return ports_; }
  [[nodiscard]] const world::Placement& placement() const { return placement_; }

 private:
  std::string fit_into_memory();

  /// Collective. Nothing, and the probe is marked as skipped, if the rail cannot be tested.
  std::optional<LinkPass> plan_pass(const std::string& memory, std::int64_t rail);
  void check_reach(LinkPass& pass, bool only_port);
  const transport::Buffers& buffers_for(const LinkPass& pass);
  void connect_host_wires(std::vector<LinkPass>& passes);
  void connect_gpu_wires(std::vector<LinkPass>& passes);
  void measure(const std::vector<LinkPass>& passes, const std::string& memory);
  /// Gives the probe its share of the time that is left.
  void attempt(const std::string& name, const std::string& step,
               const std::function<session::Result(base::Seconds)>& probe);

  session::Session* session_;
  world::World* world_;
  LinksRequest request_;
  world::Placement placement_;
  std::unique_ptr<device::Device> host_ = device::open_emulated();
  std::unique_ptr<device::Device> gpu_;
  std::optional<transport::LogTap> tap_;
  std::vector<RailPortRow> ports_;
  std::int64_t rails_ = 0;
  int probes_left_ = 0;
  base::Bytes capacity_ = 0;
  std::map<std::string, transport::Buffers> buffers_;  ///< by memory
  std::vector<DeadPathRow> dead_;
};

}  // namespace stallmap::links
