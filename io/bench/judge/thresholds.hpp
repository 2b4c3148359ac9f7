#pragma once

#include "record/record.hpp"

// Every line that the judge of `io` draws.
namespace stallmap::bench::threshold {

/// Of the typical node's rate.
inline constexpr double kSlowNode = 0.8;
/// Nodes are not compared by a shorter phase.
inline constexpr double kLeastSeconds = 0.5;
/// With more of the reads from memory, the rate is not the storage's.
inline constexpr double kMostCached = 0.05;
/// The same for the share of a file that takes no space.
inline constexpr double kMostHoles = 0.05;
/// A transfer that uses this share of its CPU says only "at least" of the storage.
inline constexpr double kCpuBound = 0.85;
/// In a shorter phase, starting the threads is much of the CPU time.
inline constexpr double kLeastCpuSeconds = 0.02;

inline record::Attributes all() {
  return {{"slow_node", kSlowNode},     {"least_seconds", kLeastSeconds},
          {"most_cached", kMostCached}, {"most_holes", kMostHoles},
          {"cpu_bound", kCpuBound},     {"least_cpu_seconds", kLeastCpuSeconds}};
}

}  // namespace stallmap::bench::threshold
