#pragma once

#include "attribution/judge/thresholds.hpp"
#include "record/record.hpp"

// Plans: what `plan` uses beside the thresholds of attribution.
namespace stallmap::plan::threshold {

/// Later epochs are mentioned if they are this many times as fast as the first.
inline constexpr double kFasterLater = 1.05;
/// A job whose observed rate is this many times the rate with no stall is not the one that was measured.
inline constexpr double kAboveNoStall = 1.03;
/// A GPU reports its draw averaged over this many seconds, so a shorter probe gives no power.
inline constexpr double kLeastPowerSeconds = 1;

inline record::Attributes all() {
  record::Attributes lines{{"faster_later", kFasterLater},
                           {"above_no_stall", kAboveNoStall},
                           {"least_power_seconds", kLeastPowerSeconds}};
  lines.merge(attribution::threshold::all());
  return lines;
}

}  // namespace stallmap::plan::threshold
