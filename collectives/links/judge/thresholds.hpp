#pragma once

#include "record/finding.hpp"
#include "record/record.hpp"

namespace stallmap::links {

// Links: how `links`, `validate`, `import pairs`, `run` and `watch` judge the network. The first five values
// are those of `links`. `validate` takes them from its options, and `run` and `watch` allow more, since their
// evidence is weaker.
namespace link_threshold {

// A command can replace these five in its `Rules`.
/// A link fails under this share of the typical link's rate.
inline constexpr double kFail = 0.92;
/// A link gets a warning under this share of the typical link's rate.
inline constexpr double kWarn = 0.95;
/// The path between two hosts is slow under this share of what their links allow.
inline constexpr double kSlowPath = 0.75;
/// A leaf's uplinks are slow under this share of the other leaves' rate.
inline constexpr double kSlowUplink = 0.7;
/// A whole rail gets a warning under this share of the best rail's rate.
inline constexpr double kSlowRail = kSlowPath;

/// A link must be slow with this many partners. With one, it cannot be told from a slow path.
inline constexpr std::size_t kLeastPartners = 2;
/// A part must be slow this many times, with nothing else running, before it fails.
inline constexpr int kRetests = 4;
/// In `links`, a retest counts only if it reaches this share of the link's own best rate.
inline constexpr double kRetestOfBest = 0.75;
/// A link is retested once it has lost this share of the loss that would be reported.
inline constexpr double kSuspectOfLoss = 0.8;
/// The nodes outside `--changed` set the standard if this many of their links' directions were timed.
inline constexpr std::size_t kLeastUntouched = 4;
/// A loss within this many times the hosts' scatter does not fail, unless longer retests have shown it.
inline constexpr double kScatters = 3;
/// Above this share of the typical rate, one transfer at the full rate clears a link.
inline constexpr double kClearedByPeak = 0.75;
/// A flow has stalled if it has only this share of another's rate between the same nodes.
inline constexpr double kStalled = 0.2;
/// A link with this many stalled flows is reported as unsteady.
inline constexpr int kLeastStalls = 4;
/// More slow paths than this are reported as one finding, `uneven_fabric`.
inline constexpr std::size_t kMostPaths = 8;
/// The same limit for slow paths that ran beside others. It is lower, since they may have shared an uplink.
inline constexpr std::size_t kMostPathsTogether = 4;
/// An uplink is narrow if it carries less than this share of what was offered.
inline constexpr double kNarrowUplink = 0.8;
/// A link within this share of its leaf's uplink rate may really be behind that uplink.
inline constexpr double kLikeUplink = 0.15;
/// A flow this many times as fast as an uplink has not crossed it.
inline constexpr double kPastUplink = 1.2;
/// An uplink is full when one more flow gets this share of what its link could carry.
inline constexpr double kFullUplink = 0.75;
/// A node is on its leaf if its flows there keep this share of their rate while the uplink is full.
inline constexpr double kOnLeaf = 0.8;
/// A flow that tests whether a node is on its leaf counts as at most this many times its link's rate.
inline constexpr double kMostFlattered = 1.2;
/// A rail is reported if its usual rate is under this share of the rate that its ports state.
inline constexpr double kOfLineRate = 0.7;
/// A host's results count only if its port's counters saw this share of the bytes. Otherwise they went another
/// way.
inline constexpr double kConfirmed = 0.9;
/// Under load, a time of more than this many times the idle one is reported as congestion.
inline constexpr double kCongested = 2;

/// A link's least latency is high at this many times the typical one, if it also exceeds it by one of the next
/// two values.
inline constexpr double kHighLatency = 3;
/// Over RDMA, a high latency must be this many seconds above the typical one. More hops add less than that.
inline constexpr double kLatencyExcessOfVerbs = 10e-6;
/// Over TCP, MPI or NCCL, a high latency must be this many seconds above the typical one. A busy kernel adds
/// less.
inline constexpr double kLatencyExcess = 1e-3;
/// This many transfers that were given up are no accident, and fail.
inline constexpr int kLeastLosses = 3;
/// A rail is slow in NCCL, or from GPU memory, under this share of its rate in plain RDMA from host memory.
inline constexpr double kOfVerbs = 0.7;

inline record::Attributes all() {
  const auto count = [](auto number) { return static_cast<std::int64_t>(number); };
  return {{"link_fail", kFail},
          {"link_warn", kWarn},
          {"slow_path", kSlowPath},
          {"slow_uplink", kSlowUplink},
          {"slow_rail", kSlowRail},
          {"link_least_partners", count(kLeastPartners)},
          {"link_retests", count(kRetests)},
          {"link_retest_of_best", kRetestOfBest},
          {"link_suspect_of_loss", kSuspectOfLoss},
          {"link_least_untouched", count(kLeastUntouched)},
          {"link_scatters", kScatters},
          {"link_cleared_by_peak", kClearedByPeak},
          {"link_stalled", kStalled},
          {"link_least_stalls", count(kLeastStalls)},
          {"most_paths", count(kMostPaths)},
          {"most_paths_together", count(kMostPathsTogether)},
          {"narrow_uplink", kNarrowUplink},
          {"like_uplink", kLikeUplink},
          {"past_uplink", kPastUplink},
          {"full_uplink", kFullUplink},
          {"on_leaf", kOnLeaf},
          {"on_leaf_most_flattered", kMostFlattered},
          {"of_line_rate", kOfLineRate},
          {"confirmed", kConfirmed},
          {"high_latency", kHighLatency},
          {"latency_excess_of_verbs_seconds", kLatencyExcessOfVerbs},
          {"latency_excess_seconds", kLatencyExcess},
          {"least_losses", count(kLeastLosses)},
          {"of_verbs", kOfVerbs},
          {"congested", kCongested}};
}

}  // namespace link_threshold

/// All in which the commands that judge links may differ, beside their evidence. A loss is a share of the
/// typical rate.
struct Rules {
  double fail_loss = 1 - link_threshold::kFail;
  double warn_loss = 1 - link_threshold::kWarn;
  double path_loss = 1 - link_threshold::kSlowPath;
  double uplink_loss = 1 - link_threshold::kSlowUplink;
  double rail_loss = path_loss;  ///< from which a rail warns
  /// Of a proven fault in what hosts share: a path, an uplink or a rail.
  record::Severity shared = record::Severity::warn;

  /// These and the fixed lines, for the results.
  [[nodiscard]] record::Attributes all() const {
    record::Attributes lines{{"link_fail", 1 - fail_loss},
                             {"link_warn", 1 - warn_loss},
                             {"slow_path", 1 - path_loss},
                             {"slow_uplink", 1 - uplink_loss},
                             {"slow_rail", 1 - rail_loss}};
    lines.merge(link_threshold::all());
    return lines;
  }
};

}  // namespace stallmap::links
