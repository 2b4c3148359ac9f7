#pragma once

#include <functional>

#include "io/bench/own_file.hpp"
#include "io/bench/phase.hpp"
#include "session/device_choice.hpp"
#include "session/job.hpp"

namespace stallmap::bench {

/// The job of `io`: writes and reads IOR's files.
class BenchJob final : public session::Job {
 public:
  BenchJob(session::Session& session, BenchRequest request, std::optional<base::Seconds> time);
  /// Removes what a job that failed has left, if the file system answers.
  ~BenchJob() override;

  void run() override;
  std::vector<record::Finding> dry_run() override;

 private:
  void begin();
  /// Both throw a UsageError if the files are not as the request needs them.
  void check_files_to_write();
  void fit_to_existing_files();
  void check_memory();

  void write(int iteration);
  void read(int iteration);
  /// The pass over another rank's data that the next read makes, with the cache as it was asked for.
  std::pair<Task, std::uint64_t> prepare_read(int iteration);
  void store(const char* probe, int iteration, PhaseResult result);
  /// What is left of --time for one phase, or -D if that is less.
  std::optional<base::Seconds> time_for_phase();

  session::Session* session_;
  world::World* world_;
  BenchRequest request_;
  std::optional<base::Seconds> time_;
  world::Placement placement_;
  int node_stride_ = 1;
  std::uint64_t stored_transfers_ = UINT64_MAX;  ///< by the stonewall status file
  int phases_left_ = 0;
  std::unique_ptr<device::Device> gpu_;
  std::shared_ptr<OwnTarget> own_;
  std::vector<std::uint64_t> written_;  ///< each rank's transfers in the last write
  std::map<std::string, Tally> tallies_;
};

/// Collective. For a dry run: the first UsageError that `check` throws on any rank, or nothing.
std::string first_refusal(world::World& world, const std::function<void()>& check);
/// Collective. How many ranks further on the next node's is.
int node_stride(session::Session& session, const world::Placement& placement);

}  // namespace stallmap::bench
