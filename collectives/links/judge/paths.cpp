#include "collectives/links/judge/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "collectives/links/judge/wording.hpp"

namespace stallmap::links {
namespace {

using record::Severity;
namespace threshold = link_threshold;

struct SlowPath {
  double ratio = 0;
  std::size_t source = 0;
  std::size_t target = 0;
  bool alone = false;
  bool certain = false;  ///< alone, and with no doubt about its hosts' links
};

/// The sides that look slow, but were not shown to be at their own limit. They explain no slow pair.
std::vector<std::array<bool, 2>> doubtful_sides(const Fabric& fabric) {
  std::vector<std::array<bool, 2>> doubtful(fabric.nodes.size());
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    for (const std::size_t way : {kSends, kReceives})
      doubtful[node].at(way) = fabric.suspect(node, way) && !fabric.at_own_limit(node, way);
  }
  return doubtful;
}

/// The slowest first.
std::vector<SlowPath> find_slow_paths(const Fabric& fabric) {
  // Of two nodes, one's sending is the other's receiving, and the pair shares nothing.
  const bool lone = fabric.nodes.size() == 2;
  if (lone && !fabric.alike(0, 1)) return {};
  const double loss = lone ? fabric.rules.fail_loss : fabric.rules.path_loss;
  const auto doubtful = doubtful_sides(fabric);
  const auto ceiling = [&](std::size_t node, std::size_t way) {
    return doubtful[node].at(way) ? fabric.typical(node) : fabric.sides[node].at(way).best;
  };
  std::vector<SlowPath> slow;
  for (const auto& [key, pair] : fabric.pairs()) {
    const bool alone = pair.alone >= threshold::kRetests;
    // One slow flow is noise.
    if (!alone && pair.peak == 0) continue;
    const std::size_t source = key / fabric.nodes.size();
    const std::size_t target = key % fabric.nodes.size();
    const bool crosses = fabric.leaf_of[source] != fabric.leaf_of[target];
    const double expected = lone      ? fabric.pair(1 - source, 1 - target).best
                            : crosses ? fabric.expected(source, target)
                                      : std::min(ceiling(source, kSends), ceiling(target, kReceives));
    if (!(std::max(pair.best, pair.peak) < (1 - loss) * expected) || fabric.miscabled(source) ||
        fabric.miscabled(target))
      continue;
    slow.push_back({.ratio = pair.best / expected,
                    .source = source,
                    .target = target,
                    .alone = alone,
                    .certain = alone && (lone || pair.best < (1 - loss) * fabric.expected(source, target))});
  }
  std::ranges::sort(slow, {},
                    [](const SlowPath& path) { return std::tuple(path.ratio, path.source, path.target); });
  return slow;
}

/// The host at one end of them all, if there is one.
std::vector<std::string> common_end(const Fabric& fabric, const std::vector<SlowPath>& slow) {
  for (const std::size_t node : {slow.front().source, slow.front().target}) {
    if (std::ranges::all_of(slow,
                            [&](const SlowPath& path) { return path.source == node || path.target == node; }))
      return {fabric.nodes[node].host};
  }
  return {};
}

record::Finding uneven_fabric(const Fabric& fabric, const std::vector<SlowPath>& slow, bool proven) {
  // Where the leaves are unknown, uplinks that are narrow by design look the same.
  const bool leaves_known = fabric.leaves.size() > 1;
  const std::vector<std::string> hosts =
      proven && leaves_known ? std::vector<std::string>() : common_end(fabric, slow);
  const std::string cause =
      !hosts.empty()
          ? fmt::format("All are to or from {}, so test it again; its link may come and go", hosts[0])
      : !proven      ? "Pairs run at once, so oversubscribed uplinks or other jobs' traffic could explain it"
      : leaves_known ? "They are slow even alone, so a narrow or faulty switch could explain it"
                     : "They are slow even alone, so a narrow or faulty switch could explain it; stallmap "
                       "validate --topology FILE would show which";
  return record::explained(
      {.kind = "uneven_fabric",
       .severity = proven && leaves_known ? Severity::fail : Severity::warn,
       .text =
           fmt::format("{} of {} paths between nodes{} are slow, down to {} of the usual rate.", slow.size(),
                       fabric.pairs().size(), way_of(fabric, 0), base::format_ratio(slow.front().ratio)),
       .hosts = hosts,
       .device = fabric.nodes[0].nic,
       .part = record::Part::network,
       .scope = record::Scope::rail,
       .figures = {{"slow_pairs", static_cast<double>(slow.size())},
                   {"timed_pairs", static_cast<double>(fabric.pairs().size())},
                   {"of_typical_ratio", slow.front().ratio}}},
      "Their hosts are fast with other partners. " + cause + ".");
}

record::Finding slow_path(const Fabric& fabric, const SlowPath& path, bool both, bool proven) {
  const FabricNode& source = fabric.nodes[path.source];
  const FabricNode& target = fabric.nodes[path.target];
  const double rate = fabric.pair(path.source, path.target).best;
  const std::size_t partners = std::min(fabric.sides[path.source][kSends].partners.size(),
                                        fabric.sides[path.target][kReceives].partners.size());
  const char* cause =
      partners < threshold::kLeastPartners ? "With no other partner, nothing can tell whose end is slow"
      : proven ? "Neither host's link explains it, and it was slow when retested alone"
               : "Neither host's link explains it; a switch on the way or other jobs' traffic could";
  return record::explained(
      {.kind = "slow_path",
       .severity = proven ? Severity::fail : Severity::warn,
       .text = fmt::format("From {} to {}{}{} the rate is {}, only {} of the usual.", source.host, target.host,
                           both && fabric.directed ? " and back" : "", way_of(fabric, path.source),
                           base::format_rate(rate), base::format_ratio(path.ratio)),
       .hosts = {source.host, target.host},
       .device = source.nic,
       .direction = direction_of(fabric, true, both),
       .part = record::Part::path,
       .scope = record::Scope::pair,
       .figures = {{"bytes_per_s", rate}, {"of_typical_ratio", path.ratio}}},
      std::string(cause) + ".");
}

}  // namespace

void add_slow_paths(const Fabric& fabric, std::vector<record::Finding>& findings) {
  const std::vector<SlowPath> slow = find_slow_paths(fabric);
  const auto together = static_cast<std::size_t>(std::ranges::count(slow, false, &SlowPath::alone));
  const bool can_fail = fabric.rules.shared == Severity::fail;
  if (slow.size() > threshold::kMostPaths || together > threshold::kMostPathsTogether) {
    findings.push_back(uneven_fabric(fabric, slow, can_fail && std::ranges::any_of(slow, &SlowPath::certain)));
    return;
  }
  for (const SlowPath& path : slow) {
    const bool both = std::ranges::any_of(
        slow, [&](const SlowPath& back) { return back.source == path.target && back.target == path.source; });
    if (!both || path.source < path.target)
      findings.push_back(slow_path(fabric, path, both, can_fail && path.certain));
  }
}

}  // namespace stallmap::links
