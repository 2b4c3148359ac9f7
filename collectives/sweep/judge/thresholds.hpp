#pragma once

#include "record/record.hpp"

// Every line that the judge of `collective` draws.
namespace stallmap::sweep::threshold {

/// Of the rate of the typical group of the same shape.
inline constexpr double kSlowGroup = 0.8;
/// Smaller messages time the latency, which varies too much to compare groups by.
inline constexpr std::int64_t kLeastBytesForGroups = 64 << 10;
/// The 99th percentile over the median.
inline constexpr double kLongTail = 3;
/// One interrupt gives a shorter operation a long tail.
inline constexpr double kLeastSecondsForTail = 1e-4;
/// nccl-tests passes a mean that is this close to NCCL_TESTS_MIN_BW.
inline constexpr double kOfLeastRate = 0.9;
/// A smaller message has no use for every NIC.
inline constexpr std::int64_t kLeastBytesForAllNics = 32 << 20;
/// A port that carries less of the busiest one's bytes has only control traffic.
inline constexpr double kNicInUse = 0.05;
/// The ports' counters are believed if they saw this share of what must have passed.
inline constexpr double kLeastCounted = 0.8;
/// The same for an all-reduce, whose traffic is halved by switches that reduce (SHARP).
inline constexpr double kLeastCountedInAllReduce = 0.45;
/// Any line fits two sizes.
inline constexpr std::int64_t kLeastSizesForFit = 3;
/// A fitted latency is given if it is this share of the smallest size's transfer time.
inline constexpr double kLeastLatencyForFit = 0.25;

inline record::Attributes all() {
  return {{"slow_group", kSlowGroup},
          {"least_bytes_for_groups", kLeastBytesForGroups},
          {"long_tail", kLongTail},
          {"least_seconds_for_tail", kLeastSecondsForTail},
          {"of_least_rate", kOfLeastRate},
          {"least_bytes_for_all_nics", kLeastBytesForAllNics},
          {"nic_in_use", kNicInUse},
          {"least_counted", kLeastCounted},
          {"least_counted_in_all_reduce", kLeastCountedInAllReduce},
          {"least_sizes_for_fit", kLeastSizesForFit},
          {"least_latency_for_fit", kLeastLatencyForFit}};
}

}  // namespace stallmap::sweep::threshold
