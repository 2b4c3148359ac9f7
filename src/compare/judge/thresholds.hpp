#pragma once

#include "record/record.hpp"

// Every line that a comparison, beside the losses that options set, draws.
namespace stallmap::compare::threshold {

/// A job's or a collective's rate on GPUs varies this much, since it waits for the slowest of many parts.
inline constexpr double kCollectiveLoss = 0.15;
/// The same where the host's CPUs drive it.
inline constexpr double kHostCollectiveLoss = 0.5;
/// The earlier value is the median of so many of the latest runs, which outvote two odd ones.
inline constexpr std::int64_t kEarlierRuns = 5;
/// A fall within so many of the history's standard deviations is noise.
inline constexpr double kNoiseDeviations = 3;
/// One step between runs says nothing of their scatter.
inline constexpr std::int64_t kLeastSteps = 2;
/// In a shorter history, a drift cannot be told from one bad run.
inline constexpr std::int64_t kLeastRunsForDrift = 5;
/// A drift warns at this share of the loss that would fail, so that it is seen in time.
inline constexpr double kDriftOfLoss = 0.6;
/// When this share of the parts falls together, the cause is one that they share.
inline constexpr double kFleetShare = 0.75;
/// One part is no fleet.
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
