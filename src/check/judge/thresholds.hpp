#pragma once

#include "record/record.hpp"

// Node check: what `check` judges beside the node survey, the GPU rates and the GPU copies.
namespace stallmap::check::threshold {

/// A GPU fails if heat or the hardware slows it in this share of a probe's readings.
inline constexpr double kThrottledFail = 0.5;
/// In the long matrix test of level 3, a GPU gets a warning if it draws under this share of its power limit.
inline constexpr double kLeastPower = 0.75;
/// A port gets a warning if it writes to itself at under this share of the typical port's rate.
inline constexpr double kSlowLoopback = 0.7;

inline record::Attributes all() {
  return {{"throttled_fail", kThrottledFail}, {"least_power", kLeastPower}, {"slow_loopback", kSlowLoopback}};
}

}  // namespace stallmap::check::threshold
