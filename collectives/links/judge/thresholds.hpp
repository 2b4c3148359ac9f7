#pragma once

#include "record/finding.hpp"
#include "record/record.hpp"

namespace stallmap::links {

// Every line that the judge of links draws. docs/link-faults.md gives the rule.
namespace link_threshold {

// Shares of the typical rate, which a command can replace in its `Rules`.
inline constexpr double kFail = 0.92;
inline constexpr double kWarn = 0.95;
inline constexpr double kSlowPath = 0.75;
inline constexpr double kSlowUplink = 0.7;

/// With one partner, a slow link cannot be told from a slow path.
inline constexpr std::size_t kLeastPartners = 2;
/// How often a part must be slow with nothing else running before it fails.
inline constexpr int kRetests = 4;
/// A link is worth a retest at this share of the loss that would be told.
inline constexpr double kSuspectOfLoss = 0.8;
/// Untouched nodes set the standard where so many of their links' directions were timed.
inline constexpr std::size_t kLeastUntouched = 4;
/// A loss within so many times the hosts' scatter does not fail, unless longer retests have shown it.
inline constexpr double kScatters = 3;
/// Above this share of the typical rate, one transfer at the full rate clears a link.
inline constexpr double kClearedByPeak = 0.75;
/// A flow has stalled at this share of another's rate between the same nodes.
inline constexpr double kStalled = 0.2;
inline constexpr int kLeastStalls = 4;
/// More slow paths than these are one finding. Those that ran beside others may have shared an uplink.
inline constexpr std::size_t kMostPaths = 8;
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
/// Such a flow counts as no more than this many times its link's rate.
inline constexpr double kMostFlattered = 1.2;
inline constexpr double kOfLineRate = 0.7;
/// A port must count this share of the probe's bytes.
inline constexpr double kConfirmed = 0.9;
inline constexpr double kCongested = 2;

/// A link's least latency is high at this many times the typical one, and so many seconds above it. More hops
/// add a few microseconds, and the kernel and NCCL add far more than verbs does.
inline constexpr double kHighLatency = 3;
inline constexpr double kLatencyExcessOfVerbs = 10e-6;
inline constexpr double kLatencyExcess = 1e-3;
/// So many transfers that were given up are no accident.
inline constexpr int kLeastLosses = 3;
/// NCCL is slow under this share of the rail's rate in verbs, as is GPU memory against the host's.
inline constexpr double kOfVerbs = 0.7;

inline record::Attributes all() {
  const auto count = [](auto number) { return static_cast<std::int64_t>(number); };
  return {{"link_least_partners", count(kLeastPartners)},
          {"link_retests", count(kRetests)},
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
    record::Attributes lines = link_threshold::all();
    lines.insert({{"link_fail", 1 - fail_loss},
                  {"link_warn", 1 - warn_loss},
                  {"slow_path", 1 - path_loss},
                  {"slow_uplink", 1 - uplink_loss},
                  {"slow_rail", 1 - rail_loss}});
    return lines;
  }
};

}  // namespace stallmap::links
