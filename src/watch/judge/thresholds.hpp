#pragma once

#include "record/record.hpp"

// Watched jobs: how `watch` and `import trace` read a real job's steps, and what `run --from` takes from them.
namespace stallmap::watch::watch_threshold {

/// With fewer steps than this, there is no verdict.
inline constexpr std::int64_t kLeastSteps = 5;
/// A job is bound by launches, or has collectives that cannot be timed, if this share of its steps shows it.
inline constexpr double kMostSteps = 0.5;
/// If a rank's blocked loader was looked at fewer times than this, it is taken to block as the others do.
inline constexpr double kLeastLooks = 5;
/// Time before the forward pass is no copy if even a copy at this many bytes a second would not explain it.
inline constexpr double kSlowestCopy = 2e9;
/// A kernel that waits for a late rank slows the compute beside it. In a trace, up to this share of that wait
/// is taken off the compute.
inline constexpr double kOverlapSlowdown = 0.5;
/// A worker that is on a CPU for this share of the time hands its batches over slowly, and that counts as
/// waiting for its fetches.
inline constexpr double kBusyWorker = 0.8;
/// Workers are taken to be able to have at least this many times the CPU that they used.
inline constexpr double kLeastCpus = 1.02;

// Changes.
/// A cause's cost must rise or fall by this factor to count as a change.
inline constexpr double kChange = 1.3;
/// The compute time must rise or fall by this factor to count as a change.
inline constexpr double kDeviceChange = 1.1;
/// A change must also be this share of a step, or half of that for the compute.
inline constexpr double kMaterialChange = 0.1;
/// This share of the history's windows must keep to each side of a change.
inline constexpr double kSteadyChange = 0.8;
/// There must be this many windows on each side of a change.
inline constexpr std::int64_t kLeastWindows = 3;
/// There must be this many steps on each side of a change.
inline constexpr std::int64_t kLeastStepsSince = 20;

// Links.
/// A link is slow if the job's own TCP traffic on it loses this share of the typical rate.
inline constexpr double kPassiveLinkLoss = 0.6;
/// A host's link is blamed only if even its fastest flow had a queue for this share of the time.
inline constexpr double kBusyFlow = 0.2;
/// A queue that was seen for less than this share of the time counts as that, since so few readings are noise.
inline constexpr double kLeastQueueShare = 0.05;
/// A job's own traffic is judged only if its transfers take this share of a step.
inline constexpr double kLeastTransferShare = 0.1;
/// A job's own traffic is not judged if waits for a late rank exceed this share of the transfers' time.
inline constexpr double kMostLateness = 0.25;
/// A flow is used only if its queue was read this many times.
inline constexpr std::int64_t kLeastReadings = 100;

// The job as a workload.
/// In `run --from`, a rank whose batches take this many times the median's compute keeps its own value.
inline constexpr double kOwnWork = 1.15;
/// In `run --from`, uneven work under this share of the compute is left out.
inline constexpr double kLeastShare = 0.01;
/// In `run --from`, a loader's blocked time outside files is taken for chance if it is under this share of all
/// its blocked time.
inline constexpr double kOwnWait = 0.25;
/// Where the file system counts no bytes, reads were cached if they gave this many bytes for each second that
/// they blocked.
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
          {"least_queue_share", kLeastQueueShare},
          {"least_transfer_share", kLeastTransferShare},
          {"most_lateness", kMostLateness},
          {"least_readings", kLeastReadings}};
}

}  // namespace stallmap::watch::watch_threshold
