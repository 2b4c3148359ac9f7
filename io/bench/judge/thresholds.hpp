#pragma once

#include "record/record.hpp"

// Storage: how `io` judges reads and writes.
namespace stallmap::bench::threshold {

/// A node is slow under this share of the typical node's rate.
inline constexpr double kSlowNode = 0.8;
/// Nodes are compared only in a phase that lasts at least this many seconds.
inline constexpr double kLeastSeconds = 0.5;
/// If memory served more than this share of the reads, the rate is not the storage's.
inline constexpr double kMostCached = 0.05;
/// If more than this share of a file takes no space, the rate is not the storage's.
inline constexpr double kMostHoles = 0.05;
/// If the transfers use this share of their CPU, their rate is only a lower bound for the storage.
inline constexpr double kCpuBound = 0.85;
/// CPU use is judged only from this many seconds of CPU time. Below that, starting the threads is much of it.
inline constexpr double kLeastCpuSeconds = 0.02;

inline record::Attributes all() {
  return {{"slow_node", kSlowNode},     {"least_seconds", kLeastSeconds},
          {"most_cached", kMostCached}, {"most_holes", kMostHoles},
          {"cpu_bound", kCpuBound},     {"least_cpu_seconds", kLeastCpuSeconds}};
}

}  // namespace stallmap::bench::threshold
