#pragma once

#include "record/record.hpp"

// Attribution: how `run`, `watch` and `import trace` reach a verdict, and how `whatif` and `plan` predict.
namespace stallmap::attribution::threshold {

// The verdict.
/// A job is healthy if its GPUs are busy for at least this share of a step.
inline constexpr double kHealthyBusy = 0.9;
/// A further stall is named if removing it too would speed the job up by this factor.
inline constexpr double kAlsoGain = 1.1;
/// A further stall is also named if it alone would keep this share of the step time.
inline constexpr double kBindsTogether = 0.9;
/// Where two stalls gain the same, how bad each is alone decides, with this weight.
inline constexpr double kTieWeight = 0.05;
/// From this share, a part names the whole: opening files in a read, latency in an all-reduce, or checkpoints
/// in the stall on storage.
inline constexpr double kMainPart = 0.5;
/// An object store limits the rate of requests if failed tries take this share of the requests' time.
inline constexpr double kThrottled = 0.25;
/// It also does if more requests at once gain nothing, and this share of a request passes before its first
/// byte.
inline constexpr double kFirstByteBound = 0.8;
/// Larger shards are advised only for requests under this many bytes. Larger ones would not become much
/// cheaper.
inline constexpr double kSmallRequestBytes = 1 << 20;
/// If the page cache served more than this share of the reads, there is no verdict, unless storage limits even
/// so.
inline constexpr double kMostCached = 0.5;
/// If the fitted replay misses the step time by more than this share, there is no verdict.
inline constexpr double kMostUnexplained = 0.15;
/// Time with no known cause gets a finding from this share of a step.
inline constexpr double kNotableUnseen = 0.02;
/// A stall that no stage shows alone must be this many standard errors beyond the steps' noise. Otherwise there
/// is no verdict.
inline constexpr double kStallStandardErrors = 1.5;
/// The measured rate may differ from `--observed-rate` by this share.
inline constexpr double kReproduced = 0.15;
/// With fewer steps of the pipeline than this, there is no verdict.
inline constexpr std::int64_t kLeastSteps = 3;

// Hosts.
/// A host is slow if it takes this many times as long as the median one to read or to preprocess.
inline constexpr double kSlowHost = 1.25;
/// A GPU is slow if it takes this many times as long as the median one. GPUs vary less than disks and CPUs.
inline constexpr double kSlowGpu = 1.05;
/// Sound GPUs differ down to this share of the median's rate, so above it `slow_gpu` is only `info`.
inline constexpr double kSoundGpu = 0.90;
/// The verdict names a host only if repairing it would speed the job up by this factor.
inline constexpr double kHostGain = 1.05;
/// A host that is slow only in the pipeline must be this many standard errors beyond its noise.
inline constexpr double kHostStandardErrors = 4;
/// A slow GPU must be this many standard errors beyond its noise.
inline constexpr double kGpuStandardErrors = 3;
/// With fewer steps than this, the steps alone name no host.
inline constexpr std::int64_t kLeastStepsForHost = 8;
/// A host whose reads take this many times as long is named despite its noise. A few long pauses are noisy by
/// nature.
inline constexpr double kPausingHost = 3;
/// A stage that takes under this share of the GPU's step names no host.
inline constexpr double kMaterial = 0.1;
/// A rank that holds the others up for under this share of a step is not blamed for that step.
inline constexpr double kLeastBlame = 0.01;
/// Binding to one core gets a finding if the node has this many cores for each rank.
inline constexpr std::int64_t kRoomyCores = 2;

// The replay's fit.
/// If a rank uses this share of its CPU, its reads count as short of CPU, and not as slow storage.
inline constexpr double kCpuSaturated = 0.85;
/// Prep must wait for reads for this share of a step before the reads' own times are believed.
inline constexpr double kStarved = 0.1;
/// At most this share of a rank's CPU time is put down to polling.
inline constexpr double kMostPolling = 0.25;
/// The loader is fitted to the steps if it lengthens the replayed step by this factor.
inline constexpr double kReplayStalls = 1.03;
/// The fit may stretch a stage's time by at most this factor.
inline constexpr double kMostStageFit = 4;
/// The fit may shrink or stretch a long all-reduce by at most this factor.
inline constexpr double kNetworkFit = 2;

// What-ifs.
/// A prediction's range lets the stalls that are hidden now be off by this factor.
inline constexpr double kHiddenStallDoubt = 1.05;
/// A prediction's range also allows for the replay's misfit, up to this share.
inline constexpr double kMostMisfit = 0.25;
/// A prediction's range lets a speed-up yield only this power of itself, so that a doubling may give 1.9 times.
inline constexpr double kLeastYield = 0.92;
/// A prediction's range adds this share for the difference between one run and the next.
inline constexpr double kRunToRun = 0.025;
/// A prediction's range adds this many standard errors for the steps' noise.
inline constexpr double kRangeStandardErrors = 1.3;
/// `whatif` takes a stall as gone once the step is within this factor of one with no stall.
inline constexpr double kNoStall = 1.02;
/// `whatif` takes a cache that holds under this share of the data as none.
inline constexpr double kNoCache = 0.005;

// Remedies.
/// More threads count as a help if they speed a trial up by this factor.
inline constexpr double kMoreThreadsGain = 1.35;
/// A remedy is given only if it would speed the job up by this factor.
inline constexpr double kFreeGain = 1.05;
/// No purchase is advised if a free remedy gives this share of what doubling the resource would.
inline constexpr double kFreeIsEnough = 0.9;
/// Latency is the likely cause of a watched job's stall on the network if its collectives' bytes would not
/// explain the stall even at this many bytes a second, which is 10 Mbit/s.
inline constexpr double kSlowestLink = 1.25e6;
/// The range for smaller gradients lets a message's latency cost as much as sending this many bytes, which is
/// 10 microseconds at 100 Gbit/s.
inline constexpr double kBytesInFlight = 125e3;
/// Prep is bound by memory bandwidth if a sample takes this many times the CPU time among all threads that it
/// takes on one.
inline constexpr double kMemoryBound = 1.35;
/// If prep got under this share of its CPUs while it was waiting for one, other work took them.
inline constexpr double kCrowdedOut = 0.6;
/// A GPU counts as waiting for its copies if they take this share of a step.
inline constexpr double kCopyWait = 0.05;

// A real job.
/// A real job's fetches may be stretched or shrunk by this factor, so that they replay as they ran.
inline constexpr double kFetchFit = 1.3;
/// A cause that costs a rank this many times what it costs the median one need not be steady to name it.
inline constexpr double kOnlyHere = 8;
/// A rank is named only if it exceeds the median one by this share of a step.
inline constexpr double kHostExcess = 0.05;
/// A host that is this many times as slow is named even if another stall hides it.
inline constexpr double kHiddenSlowHost = 2;
/// The advice on workers and CPUs allows for fetches that are slower by this factor.
inline constexpr double kWorkerHeadroom = 1.15;
/// The advice is the fewest workers and CPUs that reach this share of the best rate.
inline constexpr double kNearBest = 0.98;
/// On a rank that is short of CPU, the compute and the CPU work hide each other only in part. The step is taken
/// as their norm of this order.
inline constexpr double kSharingSharpness = 4;
/// A rank is short of cores if it waits this many seconds for a CPU for each second on one.
inline constexpr double kCrowded = 0.3;
/// A job that has no workers would take this many seconds to get a batch from one, beside copying it.
inline constexpr double kNewHandover = 0.002;
/// It would copy that batch at this many bytes a second.
inline constexpr double kSharedMemoryRate = 2e9;
/// With `pin_memory`, copies are expected to take this share of their time.
inline constexpr double kPinnedCopy = 0.4;
/// With `async_save`, this share of a checkpoint's CPU time is expected to remain, for the copy.
inline constexpr double kStaging = 0.5;
/// At worst, this share of the stall remains after `pin_memory`, `async_save` or `gc.freeze`.
inline constexpr double kMostLeft = 0.6;
/// If the median rank fetches under this share of what a slow one does, the others have their data cached.
inline constexpr double kCachedElsewhere = 0.2;
/// Beyond this many ranks, a replay follows only some of them.
inline constexpr std::int64_t kMostReplayedRanks = 1024;
/// Batches whose sizes are within this factor count as being of one size.
inline constexpr double kSameShape = 1.02;

// Pipelines and groups.
/// A wait is matched with a call that another rank made up to this many seconds after the wait's end.
inline constexpr double kClockSlack = 2e-4;
/// This share of the wait's length is added to that allowance.
inline constexpr double kWaitSlack = 0.5;
/// A pipeline that is slower in this share of the steps counts as steadily slower.
inline constexpr double kSteadySteps = 0.9;
/// A loss to the bubble, a long stage or uneven batches gets a finding from this share of a step.
inline constexpr double kNotableLoss = 0.05;
/// A stage with this many times the mean stage's parameters is long because of its work, and not its hardware.
inline constexpr double kLargerStage = 1.1;

inline record::Attributes all() {
  return {{"same_shape", kSameShape},
          {"clock_slack", kClockSlack},
          {"wait_slack", kWaitSlack},
          {"steady_steps", kSteadySteps},
          {"notable_loss", kNotableLoss},
          {"larger_stage", kLargerStage},
          {"fetch_fit", kFetchFit},
          {"only_here", kOnlyHere},
          {"host_excess", kHostExcess},
          {"hidden_slow_host", kHiddenSlowHost},
          {"worker_headroom", kWorkerHeadroom},
          {"near_best", kNearBest},
          {"crowded", kCrowded},
          {"sharing_sharpness", kSharingSharpness},
          {"new_handover", kNewHandover},
          {"shared_memory_rate", kSharedMemoryRate},
          {"pinned_copy", kPinnedCopy},
          {"staging", kStaging},
          {"most_left", kMostLeft},
          {"cached_elsewhere", kCachedElsewhere},
          {"most_replayed_ranks", kMostReplayedRanks},
          {"healthy_busy", kHealthyBusy},
          {"also_gain", kAlsoGain},
          {"binds_together", kBindsTogether},
          {"tie_weight", kTieWeight},
          {"main_part", kMainPart},
          {"throttled", kThrottled},
          {"small_request_bytes", kSmallRequestBytes},
          {"first_byte_bound", kFirstByteBound},
          {"most_cached", kMostCached},
          {"most_unexplained", kMostUnexplained},
          {"notable_unseen", kNotableUnseen},
          {"stall_standard_errors", kStallStandardErrors},
          {"reproduced", kReproduced},
          {"least_steps", kLeastSteps},
          {"slow_host", kSlowHost},
          {"slow_gpu", kSlowGpu},
          {"sound_gpu", kSoundGpu},
          {"host_gain", kHostGain},
          {"host_standard_errors", kHostStandardErrors},
          {"gpu_standard_errors", kGpuStandardErrors},
          {"least_steps_for_host", kLeastStepsForHost},
          {"pausing_host", kPausingHost},
          {"material", kMaterial},
          {"least_blame", kLeastBlame},
          {"roomy_cores", kRoomyCores},
          {"cpu_saturated", kCpuSaturated},
          {"starved", kStarved},
          {"most_polling", kMostPolling},
          {"replay_stalls", kReplayStalls},
          {"most_stage_fit", kMostStageFit},
          {"network_fit", kNetworkFit},
          {"hidden_stall_doubt", kHiddenStallDoubt},
          {"most_misfit", kMostMisfit},
          {"least_yield", kLeastYield},
          {"run_to_run", kRunToRun},
          {"range_standard_errors", kRangeStandardErrors},
          {"no_stall", kNoStall},
          {"no_cache", kNoCache},
          {"more_threads_gain", kMoreThreadsGain},
          {"free_gain", kFreeGain},
          {"free_is_enough", kFreeIsEnough},
          {"slowest_link", kSlowestLink},
          {"bytes_in_flight", kBytesInFlight},
          {"memory_bound", kMemoryBound},
          {"crowded_out", kCrowdedOut},
          {"copy_wait", kCopyWait}};
}

}  // namespace stallmap::attribution::threshold
