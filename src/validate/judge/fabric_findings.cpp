#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "validate/judge/fabric.hpp"

namespace stallmap::validate {
namespace {

using record::Finding;
using record::Severity;

std::string direction_of(const std::array<bool, 2>& slow) {
  return slow[0] && slow[1] ? "both" : slow[0] ? "send" : "receive";
}

/// Whether the side was slow where nothing else could have held it back.
bool proven_slow(const Fabric& fabric, std::size_t node, std::size_t way) {
  const Fabric::Side& side = fabric.sides[node].at(way);
  const double enough = side.best / (1 - fabric.losses.warn);
  const auto near = [&](std::size_t partner) { return fabric.leaf_of[partner] == fabric.leaf_of[node]; };
  const auto wide = [&](std::size_t other, std::size_t its_way) {
    return fabric.uplinks[fabric.leaf_of[other]].at(its_way).best > enough;
  };
  const bool slow_within_leaf = std::ranges::count_if(side.partners, near) >= 2;
  return side.partners.size() >= 2 && std::ranges::any_of(side.partners, [&](std::size_t partner) {
           return fabric.sides[partner].at(1 - way).best > enough &&
                  (near(partner) || slow_within_leaf || (wide(node, way) && wide(partner, 1 - way)));
         });
}

void add_link(const Fabric& fabric, std::size_t node, std::vector<Finding>& findings) {
  std::array<bool, 2> slow{};
  std::array<bool, 2> failed{};
  double ratio = 1;
  for (const std::size_t way : {kSends, kReceives}) {
    const double own = fabric.ratio(node, way);
    slow.at(way) = own < 1 - std::min(fabric.losses.warn, fabric.losses.fail) && proven_slow(fabric, node, way);
    failed.at(way) =
        slow.at(way) && own < 1 - fabric.losses.fail && fabric.sides[node].at(way).alone >= kRetests;
    if (slow.at(way)) ratio = std::min(ratio, own);
  }
  const FabricNode& own = fabric.nodes[node];
  if (!slow[0] && !slow[1]) {
    if (const int stalls = fabric.sides[node][0].stalls + fabric.sides[node][1].stalls; stalls >= 4)
      findings.push_back({"unsteady_link",
                          Severity::warn,
                          fmt::format("{} flows of {} through {} took over five times as long as others "
                                      "between the same nodes. Lost packets or a busy node could explain it.",
                                      stalls, own.host, own.nic),
                          {own.host},
                          own.nic});
    return;
  }
  const bool fails = failed[0] || failed[1];
  const Fabric::Side& side = fabric.sides[node].at(slow[0] ? kSends : kReceives);
  const Fabric::Uplink& uplink = fabric.uplinks[fabric.leaf_of[node]][kSends];
  const bool like_uplink =
      slow[0] && slow[1] && uplink.narrow() && std::abs(side.best / uplink.best - 1) < 0.15;
  findings.push_back(
      {"slow_link",
       fails ? Severity::fail : Severity::warn,
       fmt::format(
           "{} {} at {} through {}: {:.2f} of its peers' {}, at its best with {}, {}.{}", own.host,
           slow[0] && slow[1] ? "sends and receives"
           : slow[0]          ? "sends"
                              : "receives",
           base::format_rate(ratio * fabric.typical(node)), own.nic, ratio,
           base::format_rate(fabric.typical(node)), base::counted(side.partners.size(), "partner"),
           side.alone >= kRetests ? "also when retested alone"
                                  : "though --time left no room to retest it alone",
           like_uplink
               ? " That is also the rate of its leaf's uplink, so it may be cabled to a leaf outside this job."
               : ""),
       {own.host},
       own.nic,
       direction_of(fails ? failed : slow)});
}

void add_miscabled(const Fabric& fabric, std::size_t node, std::vector<Finding>& findings) {
  const FabricNode& own = fabric.nodes[node];
  std::string elsewhere;
  for (const std::size_t partner : fabric.sides[node][kSends].alone_partners) {
    const Fabric::Uplink& uplink = fabric.uplinks[fabric.leaf_of[partner]][kReceives];
    if (fabric.leaf_of[partner] != fabric.leaf_of[node] && uplink.narrow() &&
        fabric.pair(node, partner).best > 1.2 * uplink.best)
      elsewhere = fabric.nodes[partner].leaf;
  }
  findings.push_back(
      {"miscabled",
       Severity::fail,
       fmt::format("{} on {} is not cabled to {}, as the topology says: its flows to that leaf's nodes fall to "
                   "{:.2f} while the leaf's uplink is full, and theirs to each other do not.{}",
                   own.nic, own.host, own.leaf, std::ranges::min(fabric.memberships[node].best[kSends]),
                   elsewhere.empty() ? "" : " It is fast with " + elsewhere + "."),
       {own.host},
       own.nic,
       "",
       own.leaf});
}

void add_uplink(const Fabric& fabric, std::size_t leaf, std::vector<Finding>& findings) {
  std::array<bool, 2> slow{};
  for (const std::size_t way : {kSends, kReceives})
    slow.at(way) = fabric.uplink_ratio(leaf, way) < 1 - fabric.losses.uplink;
  if (!slow[0] && !slow[1]) return;
  const std::size_t way = slow[0] ? kSends : kReceives;
  const Fabric::Uplink& uplink = fabric.uplinks[leaf].at(way);
  const FabricNode& first = fabric.nodes[fabric.leaves[leaf][0]];
  findings.push_back(
      {"slow_uplink",
       uplink.alone >= kRetests ? Severity::fail : Severity::warn,
       fmt::format("The uplinks of {} carry {} on the rail of {}: {:.2f} of what the other leaves' do. Hosts "
                   "cannot tell which cable it is, and other jobs' traffic could explain it.",
                   first.leaf, base::format_rate(uplink.best), first.nic, fabric.uplink_ratio(leaf, way)),
       {},
       first.nic,
       direction_of(slow),
       first.leaf});
}

void add_paths(const Fabric& fabric, std::vector<Finding>& findings) {
  std::map<std::pair<std::size_t, std::size_t>, double> slow;
  for (const auto& [key, pair] : fabric.pairs()) {
    const std::size_t source = key / fabric.nodes.size();
    const std::size_t target = key % fabric.nodes.size();
    const double ratio = pair.best / fabric.expected(source, target);
    if (pair.alone >= kRetests && ratio < 1 - fabric.losses.path && !fabric.miscabled(source) &&
        !fabric.miscabled(target))
      slow[{source, target}] = ratio;
  }
  // Where the leaves are unknown, uplinks that are narrow by design look the same.
  if (slow.size() > 8) {
    findings.push_back({"uneven_fabric",
                        fabric.leaves.size() > 1 ? Severity::fail : Severity::warn,
                        fmt::format("{} paths through {} are slow even alone, though their hosts are not. A "
                                    "narrow or faulty switch could explain it{}.",
                                    slow.size(), fabric.nodes[0].nic,
                                    fabric.leaves.size() == 1 ? "; --topology would show which" : ""),
                        {},
                        fabric.nodes[0].nic});
    return;
  }
  for (const auto& [ends, ratio] : slow) {
    const bool both = slow.contains({ends.second, ends.first});
    if (both && ends.first > ends.second) continue;
    const FabricNode& source = fabric.nodes[ends.first];
    const FabricNode& target = fabric.nodes[ends.second];
    findings.push_back({"slow_path",
                        Severity::fail,
                        fmt::format("The path from {} to {}{} through {} has {:.2f} of the rate that both have "
                                    "with others, also when retested alone.",
                                    source.host, target.host, both ? " and back" : "", source.nic, ratio),
                        {source.host, target.host},
                        source.nic,
                        both ? "both" : "send"});
  }
}

/// Of two nodes, one's sending is the other's receiving.
void add_lone_pair(const Fabric& fabric, std::vector<Finding>& findings) {
  const std::size_t slower = fabric.pair(0, 1).best < fabric.pair(1, 0).best ? 0 : 1;
  const Fabric::Pair pair = fabric.pair(slower, 1 - slower);
  const double ratio = pair.best / fabric.pair(1 - slower, slower).best;
  if (!(ratio < 1 - fabric.losses.fail) || pair.alone < kRetests || !fabric.alike(0, 1)) return;
  const FabricNode& source = fabric.nodes[slower];
  const FabricNode& target = fabric.nodes[1 - slower];
  findings.push_back({"slow_path",
                      Severity::fail,
                      fmt::format("From {} to {} through {} the rate is {:.2f} of that the other way. With no "
                                  "third node, nothing can tell whose end is slow.",
                                  source.host, target.host, source.nic, ratio),
                      {source.host, target.host},
                      source.nic,
                      "send"});
}

}  // namespace

std::string why_link_is_untested(const Fabric& fabric, std::size_t node) {
  if (fabric.sides[node][kSends].flows == 0 || fabric.sides[node][kReceives].flows == 0)
    return "no flow was timed";
  int like = 0;
  for (std::size_t other = 0; other < fabric.nodes.size() && like < 3; ++other)
    like += fabric.alike(node, other) ? 1 : 0;
  if (like < 3) return "it takes three nodes of one model to judge a link";
  for (const std::size_t way : {kSends, kReceives}) {
    if (fabric.ratio(node, way) >= 1 - fabric.losses.fail) continue;
    if (!proven_slow(fabric, node, way))
      return "it is slow, but so is every partner or uplink that could show why";
    if (fabric.sides[node].at(way).alone < kRetests)
      return "it looks slow, and --time left no room to retest it";
  }
  return "";
}

std::vector<Finding> fabric_findings(const Fabric& fabric) {
  std::vector<Finding> findings;
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node)
    (fabric.miscabled(node) ? add_miscabled : add_link)(fabric, node, findings);
  for (std::size_t leaf = 0; leaf < fabric.leaves.size(); ++leaf) add_uplink(fabric, leaf, findings);
  (fabric.nodes.size() == 2 ? add_lone_pair : add_paths)(fabric, findings);
  return findings;
}

}  // namespace stallmap::validate
