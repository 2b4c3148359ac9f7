#pragma once

#include "record/record.hpp"

// Every line that attribution draws. docs/attribution.md gives the reasons.
namespace stallmap::attribution::threshold {

// The verdict.
inline constexpr double kHealthyBusy = 0.9;
inline constexpr double kAlsoGain = 1.1;
inline constexpr double kBindsTogether = 0.9;
inline constexpr double kTieWeight = 0.05;
inline constexpr double kMainPart = 0.5;
/// An object store limits the rate of requests if failed tries take this share of their time,
inline constexpr double kThrottled = 0.25;
/// or if more of them gain nothing, and this share passes before the first byte.
inline constexpr double kFirstByteBound = 0.8;
/// Larger shards would not make larger requests than this much cheaper.
inline constexpr double kSmallRequestBytes = 1 << 20;
inline constexpr double kMostCached = 0.5;
inline constexpr double kMostUnexplained = 0.15;
inline constexpr double kNotableUnseen = 0.02;
inline constexpr double kStallStandardErrors = 1.5;
inline constexpr double kReproduced = 0.15;
inline constexpr std::int64_t kLeastSteps = 3;

// Hosts.
inline constexpr double kSlowHost = 1.25;
inline constexpr double kSlowGpu = 1.05;
/// Sound GPUs differ down to this share of the median's rate, so one above it is only noted.
inline constexpr double kSoundGpu = 0.90;
inline constexpr double kHostGain = 1.05;
inline constexpr double kHostStandardErrors = 4;
inline constexpr double kGpuStandardErrors = 3;
inline constexpr std::int64_t kLeastStepsForHost = 8;
inline constexpr double kPausingHost = 3;
inline constexpr double kMaterial = 0.1;
inline constexpr double kLeastBlame = 0.01;
inline constexpr std::int64_t kRoomyCores = 2;

// The replay's fit.
inline constexpr double kCpuSaturated = 0.85;
inline constexpr double kStarved = 0.1;
inline constexpr double kMostPolling = 0.25;
inline constexpr double kReplayStalls = 1.03;
inline constexpr double kMostStageFit = 4;
inline constexpr double kNetworkFit = 2;

// What-ifs.
inline constexpr double kHiddenStallDoubt = 1.05;
inline constexpr double kMostMisfit = 0.25;
inline constexpr double kLeastYield = 0.92;
inline constexpr double kRunToRun = 0.025;
inline constexpr double kRangeStandardErrors = 1.3;
inline constexpr double kNoStall = 1.02;
inline constexpr double kNoCache = 0.005;

// Remedies.
inline constexpr double kMoreThreadsGain = 1.35;
inline constexpr double kFreeGain = 1.05;
inline constexpr double kFreeIsEnough = 0.9;
inline constexpr double kMemoryBound = 1.35;
inline constexpr double kCrowdedOut = 0.6;
inline constexpr double kCopyWait = 0.05;

// A real job.
inline constexpr double kFetchFit = 1.3;
inline constexpr double kOnlyHere = 8;
inline constexpr double kHostExcess = 0.05;
inline constexpr double kHiddenSlowHost = 2;
inline constexpr double kWorkerHeadroom = 1.15;
inline constexpr double kNearBest = 0.98;
inline constexpr double kSharingSharpness = 4;
inline constexpr double kCrowded = 0.3;
inline constexpr double kNewHandover = 0.002;
inline constexpr double kSharedMemoryRate = 2e9;
inline constexpr double kPinnedCopy = 0.4;
inline constexpr double kStaging = 0.5;
inline constexpr double kMostLeft = 0.6;
inline constexpr double kCachedElsewhere = 0.2;
inline constexpr std::int64_t kMostReplayedRanks = 1024;
inline constexpr double kSameShape = 1.02;

// Pipelines and groups.
inline constexpr double kClockSlack = 2e-4;
inline constexpr double kWaitSlack = 0.5;
inline constexpr double kSteadySteps = 0.9;
inline constexpr double kNotableLoss = 0.05;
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
          {"memory_bound", kMemoryBound},
          {"crowded_out", kCrowdedOut},
          {"copy_wait", kCopyWait}};
}

}  // namespace stallmap::attribution::threshold
