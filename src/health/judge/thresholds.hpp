#pragma once

#include "record/record.hpp"

// Node survey: how `check`, `validate` and `gpu` judge what the driver and the kernel say of a node. The
// limits on counts of errors are NVIDIA's, DCGM's or Azure's own.
namespace stallmap::health::threshold {

/// A GPU fails once it has retired this many pages of memory.
inline constexpr double kMostRetiredPages = 60;
/// A GPU fails once it has replaced this many rows of memory after uncorrected errors.
inline constexpr double kMostRemappedRows = 512;
/// A GPU gets a warning above this many corrected errors in its caches.
inline constexpr double kMostSramCorrected = 10'000;
/// A GPU gets a warning above this many corrected memory errors.
inline constexpr double kMostCorrected = 20e6;
/// An NVLink gets a warning above this bit error rate.
inline constexpr double kMostBitErrorRate = 1e-12;
/// A GPU's PCIe link gets a warning if it sends more than this many packets a minute again.
inline constexpr double kMostReplaysInMinute = 31;
/// Counters can be older than the node's start, so a shorter uptime counts as this many seconds.
inline constexpr double kLeastUptimeSeconds = 86'400;
/// A fatal event in the kernel's log fails for this many seconds, unless `--since` says otherwise. It then only
/// warns.
inline constexpr double kRecentSeconds = 7200;
/// A GPU's power limit is reported under this share of its default, and warns under this share of another
/// GPU's.
inline constexpr double kLeastPowerLimit = 0.95;
/// A port gets a warning if it goes down this many times a day.
inline constexpr double kMostDownsInDay = 5;
/// A port gets a warning above this many bad symbols and packets an hour.
inline constexpr double kMostDamagedInHour = 120;
/// A node must have this share of the memory that `--expect` asks for. Kernels and drivers keep unequal parts
/// of it.
inline constexpr double kLeastMemory = 0.97;
/// A GPU must have this share of the memory that `--expect` asks for. A card that is sold with 48 GB has 45
/// GiB.
inline constexpr double kLeastGpuMemory = 0.92;
/// Where all of a node's GPUs are capped alike, the cap warns only under this share of the default.
inline constexpr double kLeastSitePowerLimit = 0.5;
/// `--write-expect` asks for this share of the rate of a good node's slowest part.
inline constexpr double kExpectedShare = 0.85;

inline record::Attributes all() {
  return {{"most_retired_pages", kMostRetiredPages},
          {"most_remapped_rows", kMostRemappedRows},
          {"most_sram_corrected", kMostSramCorrected},
          {"most_corrected", kMostCorrected},
          {"most_bit_error_rate", kMostBitErrorRate},
          {"most_replays_in_minute", kMostReplaysInMinute},
          {"least_uptime_seconds", kLeastUptimeSeconds},
          {"recent_seconds", kRecentSeconds},
          {"least_power_limit", kLeastPowerLimit},
          {"most_downs_in_day", kMostDownsInDay},
          {"most_damaged_in_hour", kMostDamagedInHour},
          {"least_memory", kLeastMemory},
          {"least_gpu_memory", kLeastGpuMemory},
          {"least_site_power_limit", kLeastSitePowerLimit},
          {"expected_share", kExpectedShare}};
}

}  // namespace stallmap::health::threshold
