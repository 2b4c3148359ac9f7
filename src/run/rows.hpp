#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "io/data/s3/request_counts.hpp"
#include "record/step_rows.hpp"
#include "record/table.hpp"

namespace stallmap::run {

namespace run_probe {
inline constexpr const char* kGpu = "gpu";
inline constexpr const char* kNetwork = "network";
inline constexpr const char* kGpuNetwork = "gpu_network";
inline constexpr const char* kPrep = "prep";
inline constexpr const char* kFetch = "fetch";
inline constexpr const char* kGpuNetworkPrep = "gpu_network_prep";
inline constexpr const char* kPipeline = record::kStepsProbe;
inline constexpr const char* kCheckpoint = "checkpoint";
// The trials, which run only where they could tell something.
inline constexpr const char* kFetchNetwork = "fetch_network";
inline constexpr const char* kLinks = "links";
inline constexpr const char* kOverlapped = "overlapped";
inline constexpr const char* kMoreReaders = "more_readers";
inline constexpr const char* kCachedReads = "cached_reads";
inline constexpr const char* kMorePrepThreads = "more_prep_threads";
inline constexpr const char* kOnePrepThread = "one_prep_thread";
inline constexpr const char* kDeeperPrefetch = "deeper_prefetch";
}  // namespace run_probe

/// How many times as deep the prefetch is in its trial.
inline constexpr std::size_t kDeeperPrefetch = 16;

struct LinkRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t partner = 0;
  std::int64_t repeat = 0;
  std::int64_t bytes = 0;
  double seconds = 0;

  static constexpr const char* kDescription = "Exchanges between ranks of two nodes, both ways at once";
  static std::vector<record::Field<LinkRow>> fields();
};

struct LoopRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t step = 0;
  double work = 1;
  double prep_work = 1;
  double epochs = 0;
  double restart_cpu_seconds = 0;
  double restart_other_seconds = 0;
  double handover_seconds = 0;
  double host_seconds = 0;
  double cpu_wait_seconds = 0;
  double storage_seconds = 0;
  double queue_seconds = 0;
  double blocked_seconds = 0;

  static constexpr const char* kDescription =
      "More columns for each row of the table steps, in a run with --workers";
  static std::vector<record::Field<LoopRow>> fields();
};

struct WatchedRow : record::ByName {
  std::string file{};
  std::string nodes{};
  double samples_per_s = NAN;
  std::string limiter{};
  std::string hosts{};
  std::int64_t same_nodes = 0;
  std::int64_t reproduced = 0;
  std::string at_fault{};
  std::string text{};

  static constexpr const char* kDescription = "The job that --from names, set against this run";
  static std::vector<record::Field<WatchedRow>> fields();
};

struct CheckpointRow : data::RequestCounts {
  std::int64_t rank = 0;
  std::int64_t checkpoint = 0;
  std::int64_t bytes = 0;
  std::int64_t written_bytes = 0;
  double seconds = 0;
  double pause_seconds = 0;
  std::int64_t between_steps = 0;

  static constexpr const char* kDescription = "Each rank's part in each checkpoint";
  static std::vector<record::Field<CheckpointRow>> fields();
};

struct RestoreRow : data::RequestCounts {
  std::int64_t rank = 0;
  std::int64_t bytes = 0;
  std::int64_t read_bytes = 0;
  double seconds = 0;
  double cached_fraction = NAN;

  static constexpr const char* kDescription = "Each rank's part in reading the last checkpoint back";
  static std::vector<record::Field<RestoreRow>> fields();
};

struct CheckpointCostRow : record::ByName {
  std::int64_t bytes = 0;
  double every_steps = NAN;
  double pause_seconds = NAN;
  double share = NAN;
  double bytes_per_s = NAN;
  std::int64_t extrapolated = 0;
  double restore_seconds = NAN;
  double restore_bytes_per_s = NAN;

  static constexpr const char* kDescription = "What checkpoints cost the job";
  static std::vector<record::Field<CheckpointCostRow>> fields();
};

struct UtilisationRow : record::ByName {
  double fraction = NAN;
  double required = NAN;

  static constexpr const char* kDescription = "MLPerf Storage's accelerator utilisation";
  static std::vector<record::Field<UtilisationRow>> fields();
};

}  // namespace stallmap::run
