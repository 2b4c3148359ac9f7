#pragma once

#include "record/outliers.hpp"
#include "record/record.hpp"

// Every line that the diagnosis of `run` draws. docs/attribution.md gives the reasons.
namespace stallmap::run::run_threshold {

inline constexpr double kHealthyBusy = 0.9;
inline constexpr double kAlsoGain = 1.1;
inline constexpr double kBindsTogether = 0.9;
inline constexpr double kSlowHost = record::kSlowHost;
inline constexpr double kSlowWriter = 2.5;
inline constexpr double kSlowGpu = 1.05;
inline constexpr double kHostGain = 1.05;
inline constexpr double kHostStandardErrors = 4;
inline constexpr double kCpuSaturated = 0.85;
inline constexpr double kStarved = 0.1;
inline constexpr double kMostCached = 0.5;
inline constexpr double kMostUnexplained = 0.15;
inline constexpr double kInterference = 0.4;
/// Reads that take this share of a rank's CPUs compete with the all-reduce for those, and not for a link.
inline constexpr double kReadsShareCpu = 0.5;
/// A link with this many times the all-reduce's rate does not hold it back.
inline constexpr double kLinkOverRing = 3;
inline constexpr double kMoreThreadsGain = 1.35;
inline constexpr double kFreeGain = 1.05;
inline constexpr double kMemoryBound = 1.35;
inline constexpr double kReproduced = 0.15;
inline constexpr double kStallStandardErrors = 1.5;
inline constexpr double kPausingHost = 3;
inline constexpr double kMaterial = 0.1;
inline constexpr double kFitsInMemory = 0.8;
inline constexpr std::int64_t kLeastSteps = 3;

inline record::Attributes all() {
  return {{"healthy_busy", kHealthyBusy},     {"also_gain", kAlsoGain},
          {"binds_together", kBindsTogether}, {"slow_host", kSlowHost},
          {"slow_writer", kSlowWriter},       {"slow_gpu", kSlowGpu},
          {"host_gain", kHostGain},           {"host_standard_errors", kHostStandardErrors},
          {"cpu_saturated", kCpuSaturated},   {"starved", kStarved},
          {"most_cached", kMostCached},       {"most_unexplained", kMostUnexplained},
          {"interference", kInterference},    {"reads_share_cpu", kReadsShareCpu},
          {"link_over_ring", kLinkOverRing},  {"more_threads_gain", kMoreThreadsGain},
          {"free_gain", kFreeGain},           {"memory_bound", kMemoryBound},
          {"reproduced", kReproduced},        {"stall_standard_errors", kStallStandardErrors},
          {"pausing_host", kPausingHost},     {"material", kMaterial},
          {"fits_in_memory", kFitsInMemory},  {"least_steps", kLeastSteps}};
}

}  // namespace stallmap::run::run_threshold
