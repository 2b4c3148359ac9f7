#pragma once

#include <optional>
#include <string>
#include <vector>

#include "attribution/timeline.hpp"
#include "record/diagnosis.hpp"
#include "record/telemetry_rows.hpp"

namespace stallmap::attribution {

/// What short runs with one setting changed have shown. A number is NaN if its trial did not run.
struct Trials {
  struct MoreThreads {
    double gain = NAN;  ///< the stage's rate with them, over its rate without
    std::int64_t threads = 0;
  };
  MoreThreads more_readers;
  MoreThreads more_prep_threads;
  bool prep_was_unbound = false;
  /// A sample's CPU time among all the threads, over its time on one, beyond what sharing a core explains.
  double crowded_prep = NAN;
  bool crowded_prep_skipped = false;  ///< it was called for, but there was no time
  double overlapped_step = NAN;       ///< of the rung with the network
  double deeper_prefetch_step = NAN;
  std::size_t deeper_prefetch = 1;  ///< how many times as deep it was
  bool tested_links = false;
};

/// The job's stages, each run alone and then added one at a time. Times are seconds for a step.
struct Ladder {
  /// Each rank's time for a batch of the mean size when the stage ran alone. One rank has no network.
  record::ByResource<std::vector<double>> alone;
  /// By rank: the storage's own time for a byte. 0 where the reads were short of CPU.
  std::vector<double> read_seconds_per_byte;
  double open_share = NAN;  ///< of the slowest rank's reads, the time in opening files
  /// Of the time of its requests to an object store: before the first byte, and in tries that failed. NaN for
  /// files.
  double first_byte_share = NAN;
  double retry_share = NAN;
  double request_bytes = NAN;
  bool reads_rows = false;  ///< at random, from large files
  /// The share of the reads that should have been cold and were not.
  double cached_share = NAN;
  double cached_cost = 0;  ///< the share of a cold read's wait that a cached one still has, as for its open
  /// Of the slowest rank's prep alone: the CPUs that it used, the share of its time in which it waited for
  /// something else, and whether other work kept it from the CPUs that it was meant to have.
  double prep_cpus = NAN;
  double prep_blocked = 0;
  bool prep_crowded_out = false;
  bool local_storage = false;  ///< whether the data lay on each node's own file system

  std::vector<record::StepCosts> gpu_means;  ///< by rank, on the first rung
  std::vector<record::TelemetryRow> gpu_telemetry;
  std::string gpu_bound;          ///< "memory" or "arithmetic", if that is known
  bool polls_for_batches = true;  ///< whether a wait for a batch costs CPU, as it does in older files
  double gpu_memory_bytes = NAN;

  double gpu_step = NAN;
  std::optional<double> with_network_step;
  std::optional<double> with_prep_step;

  double exposed_share = 0;       ///< of the network's time, in collectives that never overlap
  bool starts_with_step = false;  ///< whether some need no gradient
  double latency_share = NAN;     ///< of the network's time, what a gradient of one number would take too
  bool rings_over_all = true;     ///< whether every collective is a ring over all ranks
  double wire_bytes_per_step = NAN;
  std::vector<record::Finding> network_findings;  ///< those of the kind slow_link name the network's culprits

  Trials trials;
};

/// How the user gets more evidence, in the words of the command that gathered this.
struct Hints {
  std::string more_steps = "record more steps";
  std::string try_again = "run it again, on idle nodes";
  std::string test_links = "test each node's link";
  std::string test_copies = "Test the GPUs' links too";
  std::string test_prep = "a trial on one thread would tell cores from memory bandwidth";
  std::string see_compute = "record it with PyTorch's profiler, and read that with stallmap import trace";
};

/// All that attribution goes by.
struct Evidence {
  Timeline timeline;
  std::optional<Ladder> ladder{};
  Hints hints{};
};

}  // namespace stallmap::attribution
