#pragma once

#include "record/record.hpp"

// Hangs: how `watch` and `import flight-recorder` name the ranks that a job waits for.
namespace stallmap::hang::hang_threshold {

/// Ranks on several hosts count as a few, which can be named, if they are at most this share of the job.
inline constexpr double kFewRanks = 0.25;
/// A stuck rank is said to be busy if it uses more than this many CPUs.
inline constexpr double kBusyCpus = 0.2;

inline record::Attributes all() {
  return {{"few_ranks", kFewRanks}, {"busy_cpus", kBusyCpus}};
}

}  // namespace stallmap::hang::hang_threshold
