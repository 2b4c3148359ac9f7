#pragma once

#include "record/record.hpp"

// Telemetry: how every command that uses GPUs judges their readings.
namespace stallmap::record::telemetry_threshold {

/// A healthy GPU can touch its thermal limit for a moment. In under this share of a probe's readings, that is
/// only `info`.
inline constexpr double kBriefThrottle = 0.1;
/// A clock, a power limit or a count of NVLinks under this share of the best of its model is cited as a cause
/// of a slow rate.
inline constexpr double kLowReading = 0.95;

/// A PCIe link gets a warning if it sends more than this many packets again in one probe, as in DCGM. Healthy
/// links do so now and then.
inline constexpr double kMostReplays = 80;

inline Attributes all() {
  return {
      {"most_pcie_replays", kMostReplays}, {"brief_throttle", kBriefThrottle}, {"low_reading", kLowReading}};
}

}  // namespace stallmap::record::telemetry_threshold
