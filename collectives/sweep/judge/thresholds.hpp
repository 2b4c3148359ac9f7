#pragma once

#include "record/record.hpp"

// Collectives: how `collective` judges a sweep.
namespace stallmap::sweep::threshold {

/// A group of a split job is slow under this share of the typical rate for its shape.
inline constexpr double kSlowGroup = 0.8;
/// Groups are compared only from this size up. Smaller messages time the latency, which varies too much.
inline constexpr std::int64_t kLeastBytesForGroups = 64 << 10;
/// The times have a long tail if their 99th percentile is over this many times their median.
inline constexpr double kLongTail = 3;
/// A tail is reported only if the median is at least this many seconds. One interrupt gives a shorter operation
/// a long tail.
inline constexpr double kLeastSecondsForTail = 1e-4;
/// The average must reach this share of `NCCL_TESTS_MIN_BW`, as in nccl-tests.
inline constexpr double kOfLeastRate = 0.9;
/// Idle NICs are reported only from this size up. A smaller message has no use for every NIC.
inline constexpr std::int64_t kLeastBytesForAllNics = 32 << 20;
/// A port that carries under this share of the busiest one's bytes has only control traffic, and counts as
/// idle.
inline constexpr double kNicInUse = 0.05;
/// The ports' counters are believed if they saw this share of what must have passed.
inline constexpr double kLeastCounted = 0.8;
/// The same share for an all-reduce, whose traffic is halved by switches that reduce (SHARP).
inline constexpr double kLeastCountedInAllReduce = 0.45;
/// A line is fitted to the times only if there are this many sizes. Any line fits two.
inline constexpr std::int64_t kLeastSizesForFit = 3;
/// A fitted latency is given only if it is at least this share of the smallest size's transfer time.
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
