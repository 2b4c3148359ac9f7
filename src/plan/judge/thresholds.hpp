#pragma once

#include "attribution/judge/thresholds.hpp"
#include "record/record.hpp"

// The lines that a plan draws beside attribution's.
namespace stallmap::plan::threshold {

/// Later epochs are mentioned if they are this many times as fast as the first.
inline constexpr double kFasterLater = 1.05;
/// A job that was observed this far above the rate with no stall is not the one that was measured.
inline constexpr double kAboveNoStall = 1.03;
/// A GPU reports its draw averaged over this time.
inline constexpr double kLeastPowerSeconds = 1;

inline record::Attributes all() {
  record::Attributes lines{{"faster_later", kFasterLater},
                           {"above_no_stall", kAboveNoStall},
                           {"least_power_seconds", kLeastPowerSeconds}};
  lines.merge(attribution::threshold::all());
  return lines;
}

}  // namespace stallmap::plan::threshold
