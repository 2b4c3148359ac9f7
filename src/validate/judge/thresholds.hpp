#pragma once

#include "record/record.hpp"

// Sign-off: what `validate` uses beside the losses that its options set, and the thresholds of links, GPUs and
// the node survey.
namespace stallmap::validate::threshold {

/// It takes this many like nodes to judge a link, and this many leaves to judge a narrow uplink.
inline constexpr int kLeastLikeParts = 3;
/// An uplink is judged only if this many flows crossed it at once. One cannot fill it.
inline constexpr int kLeastUplinkFlows = 2;
/// A rail warns at this share of the loss that fails. Host memory is nearer to some NICs than to others, so
/// sound rails differ more than sound nodes do.
inline constexpr double kRailWarnOfLoss = 0.5;
/// A CPU warns at this share of the loss that fails.
inline constexpr double kCpuWarnOfLoss = 0.6;
/// If the page cache served more than this share of the reads, they say nothing of storage.
inline constexpr double kMostCached = 0.5;
/// A collective within a leaf gets a warning under this share of its rate within like leaves. It slows all its
/// ranks and varies much, so it names no part.
inline constexpr double kSlowGroup = 0.7;
/// The all-reduce gets a warning under this share of what a node's rails carried in their own tests.
inline constexpr double kOfRails = 0.5;
/// A node lacks hardware under this share of the usual CPUs, GPUs or memory.
inline constexpr double kMissingHardware = 0.95;
/// Two nodes have the same memory if it differs by under this share. Kernels keep unequal parts of it.
inline constexpr double kSameMemory = 0.02;
/// The usual switch for a port is the one that this share of a leaf's nodes have it on.
inline constexpr double kCableMajority = 2.0 / 3;
/// It takes this many cables to say which switch is the usual one.
inline constexpr int kLeastCables = 3;

// These decide what is timed next.

/// A link whose share of the typical rate is within this of the line that fails gets more retests.
inline constexpr double kNearTheLine = 0.04;
/// A slow link with up to this many times its leaf's uplink rate is tried with other leaves, since it may be
/// miscabled.
inline constexpr double kBehindUplink = 1.3;
/// Such a link has found its real leaf where it is this many times as fast.
inline constexpr double kFasterElsewhere = 1.1;
/// A link with this share of the typical rate, or an uplink with this share of the widest, can help a test.
inline constexpr double kSoundHelper = 0.8;
/// Cabling is tested where an uplink carries less than this share of what the leaf's other links can.
inline constexpr double kFillableUplink = 0.8;
/// An uplink is retested at this share of the loss that fails.
inline constexpr double kUplinkSuspectOfLoss = 0.7;
/// This many suspect uplinks are retested with nothing else running. Further ones are retested side by side.
inline constexpr int kLoneUplinks = 4;
/// Sound links are timed this many times in the way of a retest, to set the standard for the retested ones.
/// A link with a small loss is retested as often.
inline constexpr int kControls = 6;
/// While a CPU looks slow, all are timed again for up to this many seconds.
inline constexpr double kCpuRetestSeconds = 1;
/// The search for slow paths offers an uplink at most this many times its rate.
inline constexpr double kMostUplinkLoad = 1.15;

inline record::Attributes all() {
  return {{"least_like_parts", std::int64_t{kLeastLikeParts}},
          {"least_uplink_flows", std::int64_t{kLeastUplinkFlows}},
          {"rail_warn_of_loss", kRailWarnOfLoss},
          {"cpu_warn_of_loss", kCpuWarnOfLoss},
          {"most_cached", kMostCached},

          {"slow_group", kSlowGroup},
          {"of_rails", kOfRails},
          {"missing_hardware", kMissingHardware},
          {"same_memory", kSameMemory},
          {"cable_majority", kCableMajority},
          {"least_cables", std::int64_t{kLeastCables}},
          {"near_the_line", kNearTheLine},
          {"behind_uplink", kBehindUplink},
          {"faster_elsewhere", kFasterElsewhere},
          {"sound_helper", kSoundHelper},
          {"fillable_uplink", kFillableUplink},
          {"uplink_suspect_of_loss", kUplinkSuspectOfLoss},
          {"lone_uplinks", std::int64_t{kLoneUplinks}},
          {"controls", std::int64_t{kControls}},
          {"cpu_retest_seconds", kCpuRetestSeconds},
          {"most_uplink_load", kMostUplinkLoad}};
}

}  // namespace stallmap::validate::threshold
