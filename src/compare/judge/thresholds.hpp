#pragma once

#include "record/record.hpp"

// Comparison: how `compare` and `validate --baseline` tell a fall from noise, beside the losses that options
// set.
namespace stallmap::compare::threshold {

/// A job's or a collective's rate on GPUs may fall by this share, since it waits for the slowest of many parts.
inline constexpr double kCollectiveLoss = 0.15;
/// It may fall by this share where the host's CPUs drive it.
inline constexpr double kHostCollectiveLoss = 0.5;
/// The earlier value is the median of this many of the latest runs, which outvote two odd ones.
inline constexpr std::int64_t kEarlierRuns = 5;
/// A fall within this many of the history's standard deviations is noise.
inline constexpr double kNoiseDeviations = 3;
/// The history's scatter is used only if it has this many steps from run to run. One says nothing of it.
inline constexpr std::int64_t kLeastSteps = 2;
/// A drift is looked for only in this many runs or more. In fewer it cannot be told from one bad run.
inline constexpr std::int64_t kLeastRunsForDrift = 5;
/// A drift warns at this share of the loss that would fail, so that it is seen in time.
inline constexpr double kDriftOfLoss = 0.6;
/// When this share of the parts falls together, the cause is one that they share.
inline constexpr double kFleetShare = 0.75;
/// A shared fall takes at least this many parts.
inline constexpr std::int64_t kLeastFleet = 2;

inline record::Attributes all() {
  return {{"collective_loss", kCollectiveLoss},
          {"host_collective_loss", kHostCollectiveLoss},
          {"earlier_runs", kEarlierRuns},
          {"noise_deviations", kNoiseDeviations},
          {"least_steps_for_scatter", kLeastSteps},
          {"least_runs_for_drift", kLeastRunsForDrift},
          {"drift_of_loss", kDriftOfLoss},
          {"fleet_share", kFleetShare},
          {"least_fleet", kLeastFleet}};
}

}  // namespace stallmap::compare::threshold
