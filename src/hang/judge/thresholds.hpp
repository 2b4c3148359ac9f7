#pragma once

#include "record/record.hpp"

// docs/hangs.md gives the reasons.
namespace stallmap::hang::hang_threshold {

inline constexpr double kFewRanks = 0.25;
inline constexpr double kBusyCpus = 0.2;

inline record::Attributes all() {
  return {{"few_ranks", kFewRanks}, {"busy_cpus", kBusyCpus}};
}

}  // namespace stallmap::hang::hang_threshold
