#pragma once

#include "record/record.hpp"

// Metadata: how `meta` judges its phases.
namespace stallmap::meta::threshold {

/// A slow node takes this many times as long as the typical one.
inline constexpr double kSlowNode = 1.5;
/// Nodes are compared only in a phase that lasts at least this many seconds.
inline constexpr double kLeastSeconds = 0.5;

inline record::Attributes all() {
  return {{"slow_node", kSlowNode}, {"least_seconds", kLeastSeconds}};
}

}  // namespace stallmap::meta::threshold
