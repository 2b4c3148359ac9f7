#pragma once

#include "record/record.hpp"

// The lines that are drawn in a watched job's steps. docs/watch-method.md gives the reasons.
namespace stallmap::watch::watch_threshold {

inline constexpr std::int64_t kLeastSteps = 5;
inline constexpr double kMostSteps = 0.5;
inline constexpr double kLeastLooks = 5;
inline constexpr double kSlowestCopy = 2e9;
inline constexpr double kOverlapSlowdown = 0.5;
inline constexpr double kBusyWorker = 0.8;
inline constexpr double kLeastCpus = 1.02;

// Changes.
inline constexpr double kChange = 1.3;
inline constexpr double kDeviceChange = 1.1;
inline constexpr double kMaterialChange = 0.1;
inline constexpr double kSteadyChange = 0.8;
inline constexpr std::int64_t kLeastWindows = 3;
inline constexpr std::int64_t kLeastStepsSince = 20;

// Links.
inline constexpr double kPassiveLinkLoss = 0.6;
inline constexpr double kBusyFlow = 0.25;
inline constexpr std::int64_t kLeastReadings = 3;

// The job as a workload.
inline constexpr double kOwnWork = 1.15;
inline constexpr double kLeastShare = 0.01;
inline constexpr double kOwnWait = 0.25;
inline constexpr double kCachedRate = 1e9;

inline record::Attributes all() {
  return {{"least_judged_steps", kLeastSteps},
          {"most_steps", kMostSteps},
          {"least_looks", kLeastLooks},
          {"slowest_copy", kSlowestCopy},
          {"overlap_slowdown", kOverlapSlowdown},
          {"least_cpus", kLeastCpus},
          {"busy_worker", kBusyWorker},
          {"own_work", kOwnWork},
          {"least_share", kLeastShare},
          {"own_wait", kOwnWait},
          {"cached_rate", kCachedRate},
          {"change", kChange},
          {"device_change", kDeviceChange},
          {"material_change", kMaterialChange},
          {"steady_change", kSteadyChange},
          {"least_windows", kLeastWindows},
          {"least_steps_since", kLeastStepsSince},
          {"passive_link_loss", kPassiveLinkLoss},
          {"busy_flow", kBusyFlow},
          {"least_readings", kLeastReadings}};
}

}  // namespace stallmap::watch::watch_threshold
