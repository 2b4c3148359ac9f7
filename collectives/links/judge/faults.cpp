#include "collectives/links/judge/faults.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "collectives/links/judge/paths.hpp"
#include "collectives/links/judge/wording.hpp"
#include "record/outliers.hpp"

namespace stallmap::links {
namespace {

using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;
namespace threshold = link_threshold;

/// How far the median side is from the typical rate.
double scatter_of(const Fabric& fabric) {
  std::vector<double> distances;
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    for (const std::size_t way : {kSends, kReceives}) {
      if (fabric.sides[node].at(way).flows > 0) distances.push_back(std::abs(fabric.ratio(node, way) - 1));
    }
  }
  return base::low_median(distances);
}

bool is_slow(const Fabric& fabric, std::size_t node, std::size_t way) {
  const double ratio = fabric.ratio(node, way);
  // One fast transfer shows that the link can do it, and that noise or load held the others back.
  const bool cleared =
      fabric.sides[node].at(way).peak >= fabric.typical(node) && ratio >= threshold::kClearedByPeak;
  return ratio < 1 - fabric.tolerance() && !cleared && fabric.at_own_limit(node, way);
}

/// Pairs that run at once may share an uplink, and scatter among the sound hosts must not pass for a fault.
bool is_certain(const Fabric& fabric, std::size_t node, std::size_t way, double scatter) {
  const Fabric::Side& side = fabric.sides[node].at(way);
  const double ratio = fabric.ratio(node, way);
  return ratio < 1 - fabric.rules.fail_loss && side.alone >= threshold::kRetests &&
         (side.longer >= threshold::kRetests || 1 - ratio > threshold::kScatters * scatter);
}

void add_unsteady_link(const Fabric& fabric, std::size_t node, std::vector<Finding>& findings) {
  const FabricNode& own = fabric.nodes[node];
  const int stalls = fabric.sides[node][kSends].stalls + fabric.sides[node][kReceives].stalls;
  if (stalls < threshold::kLeastStalls) return;
  findings.push_back({.kind = "unsteady_link",
                      .severity = Severity::warn,
                      .text = fmt::format("{} transfers of {}{} took over five times as long as others between "
                                          "the same nodes. Lost packets or a busy node could explain it.",
                                          stalls, own.host, way_of(fabric, node)),
                      .hosts = {own.host},
                      .device = own.nic,
                      .part = Part::link,
                      .scope = Scope::device,
                      .figures = {{"stalled_flows", stalls}}});
}

/// Returns whether the link is slow.
bool add_slow_link(const Fabric& fabric, std::size_t node, double scatter, std::vector<Finding>& findings) {
  const std::array slow{is_slow(fabric, node, kSends), is_slow(fabric, node, kReceives)};
  if (!slow[kSends] && !slow[kReceives]) return false;
  const std::array failed{slow[kSends] && is_certain(fabric, node, kSends, scatter),
                          slow[kReceives] && is_certain(fabric, node, kReceives, scatter)};
  const bool fails = failed[kSends] || failed[kReceives];
  const auto [sends, receives] = fails ? failed : slow;
  const std::size_t way =
      !receives || (sends && fabric.ratio(node, kSends) <= fabric.ratio(node, kReceives)) ? kSends : kReceives;
  const FabricNode& own = fabric.nodes[node];
  const Fabric::Side& side = fabric.sides[node].at(way);
  const Fabric::Uplink& uplink = fabric.uplinks[fabric.leaf_of[node]][kSends];
  const std::string claim =
      fmt::format("{} {} at {}{}, only {} of the usual {}.", own.host,
                  sends && receives ? "sends and receives"
                  : sends           ? "sends"
                                    : "receives",
                  base::format_rate(side.best), way_of(fabric, node),
                  base::format_ratio(fabric.ratio(node, way)), base::format_rate(fabric.standard(node, way)));
  std::string text = claim + " That is its best rate with any partner.";
  if (side.alone < threshold::kRetests)
    text += " It was not retested alone, so a shared uplink or other jobs' traffic could explain it.";
  if (slow[kSends] && slow[kReceives] && uplink.narrow() &&
      std::abs(fabric.sides[node][kSends].best / uplink.best - 1) < threshold::kLikeUplink)
    text += " That is also the rate of its leaf's uplink, so it may be cabled to a leaf outside this job.";
  findings.push_back({.kind = "slow_link",
                      .severity = fails ? Severity::fail : Severity::warn,
                      .text = text,
                      .hosts = {own.host},
                      .device = own.nic,
                      .direction = direction_of(fabric, sends, receives),
                      .part = Part::link,
                      .scope = own.nic.empty() ? Scope::host : Scope::device,
                      .figures = {{"bytes_per_s", side.best},
                                  {"typical_bytes_per_s", fabric.standard(node, way)},
                                  {"of_typical_ratio", fabric.ratio(node, way)},
                                  {"partners", static_cast<double>(side.partners.size())}},
                      .claim = claim});
  return true;
}

void add_high_latency(const Fabric& fabric, std::size_t node, std::vector<Finding>& findings) {
  const Fabric::Delay& delay = fabric.delays[node];
  const auto prompt =
      std::ranges::count_if(delay.partners, [&](std::size_t partner) { return !fabric.lags(partner); });
  if (!fabric.lags(node) || std::cmp_less(prompt, threshold::kLeastPartners)) return;
  const FabricNode& own = fabric.nodes[node];
  const bool retested = delay.alone >= threshold::kRetests;
  findings.push_back(
      {.kind = "high_latency",
       .severity = retested ? Severity::fail : Severity::warn,
       .text = fmt::format("{} has a latency of {}{} at best, where similar nodes have {}.{}", own.host,
                           base::format_duration(base::Seconds(delay.least)), way_of(fabric, node),
                           base::format_duration(base::Seconds(fabric.typical_latency(node))),
                           retested ? "" : " It was not retested alone, so a busy node could explain it."),
       .hosts = {own.host},
       .device = own.nic,
       .part = Part::link,
       .scope = own.nic.empty() ? Scope::host : Scope::device,
       .figures = {{"latency_seconds", delay.least},
                   {"typical_latency_seconds", fabric.typical_latency(node)}}});
}

void add_miscabled(const Fabric& fabric, std::size_t node, std::vector<Finding>& findings) {
  const FabricNode& own = fabric.nodes[node];
  std::string elsewhere;
  for (const std::size_t partner : fabric.sides[node][kSends].tried_partners) {
    const Fabric::Uplink& uplink = fabric.uplinks[fabric.leaf_of[partner]][kReceives];
    if (fabric.leaf_of[partner] != fabric.leaf_of[node] && uplink.narrow() &&
        fabric.pair(node, partner).best > threshold::kPastUplink * uplink.best)
      elsewhere = fabric.nodes[partner].leaf;
  }
  const double kept = std::ranges::min(fabric.memberships[node].best[kSends]);
  findings.push_back(
      {.kind = "miscabled",
       .severity = Severity::fail,
       .text = fmt::format("{} on {} is not cabled to {}, although the topology says that it is.", own.nic,
                           own.host, own.leaf),
       .hosts = {own.host},
       .device = own.nic,
       .switch_name = own.leaf,
       .part = Part::link,
       .scope = Scope::device,
       .figures = {{"under_load_ratio", kept}}});
  findings.back().explain(
      fmt::format("While that switch's uplink is full, its rate to the switch's nodes falls to {} of what it "
                  "was, and theirs to each other do not.{}",
                  base::format_ratio(kept), elsewhere.empty() ? "" : " It is fast with " + elsewhere + "."));
}

void add_slow_uplink(const Fabric& fabric, std::size_t leaf, std::vector<Finding>& findings) {
  const auto slow = [&](std::size_t way) {
    return fabric.uplink_ratio(leaf, way) < 1 - fabric.rules.uplink_loss;
  };
  if (!slow(kSends) && !slow(kReceives)) return;
  const std::size_t way = slow(kSends) ? kSends : kReceives;
  const Fabric::Uplink& uplink = fabric.uplinks[leaf].at(way);
  const FabricNode& first = fabric.nodes[fabric.leaves[leaf][0]];
  const double ratio = fabric.uplink_ratio(leaf, way);
  findings.push_back(
      {.kind = "slow_uplink",
       .severity = uplink.alone >= threshold::kRetests ? fabric.rules.shared : Severity::warn,
       .text = fmt::format(
           "The uplinks of switch {} carry {}{}, only {} of what the other leaf switches' uplinks carry.",
           first.leaf, base::format_rate(uplink.best),
           fabric.usual_nic().empty() ? "" : " for " + fabric.usual_nic(), base::format_ratio(ratio)),
       .device = fabric.usual_nic(),
       .direction = direction_of(fabric, slow(kSends), slow(kReceives)),
       .switch_name = first.leaf,
       .part = Part::uplink,
       .scope = Scope::leaf,
       .figures = {{"bytes_per_s", uplink.best}, {"of_typical_ratio", ratio}}});
  findings.back().explain("Other jobs' traffic could explain it.");
}

/// Rails are too few for a median, and half of them may share a fault, so the best of its kind is the standard.
record::Standing standing_of(const RailRate& rail, const std::vector<RailRate>& rails) {
  double best = 0;
  for (const RailRate& other : rails) {
    const bool one_kind = other.line_bytes_per_s == rail.line_bytes_per_s ||
                          std::isnan(other.line_bytes_per_s + rail.line_bytes_per_s);
    if (one_kind && other.memory == rail.memory) best = std::fmax(best, other.bytes_per_s);
  }
  return record::standing_against(record::Measure::rate, rail.bytes_per_s, best);
}

}  // namespace

std::vector<Finding> locate_faults(const Fabric& fabric) {
  std::vector<Finding> findings;
  const double scatter = scatter_of(fabric);
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    if (fabric.miscabled(node)) {
      add_miscabled(fabric, node, findings);
    } else if (!add_slow_link(fabric, node, scatter, findings)) {
      add_unsteady_link(fabric, node, findings);
    }
    add_high_latency(fabric, node, findings);
  }
  for (std::size_t leaf = 0; leaf < fabric.leaves.size(); ++leaf) add_slow_uplink(fabric, leaf, findings);
  add_slow_paths(fabric, findings);
  return findings;
}

void add_unreachable(const std::vector<DeadPathRow>& dead, const std::set<std::string>& heard,
                     const std::string& nic, Severity all_silent, std::vector<Finding>& findings,
                     const std::map<std::string, std::string>& own_names) {
  if (dead.empty()) return;
  if (heard.empty()) {
    findings.push_back(
        {.kind = "unreachable",
         .severity = all_silent,
         .text = fmt::format(
             "No node heard another{}. A firewall, or ports that are not meant to meet, could explain it.",
             through(nic)),
         .device = nic,
         .part = Part::network,
         .scope = Scope::rail});
    return;
  }
  std::map<std::string, int> silences;
  for (const DeadPathRow& path : dead) {
    ++silences[path.source];
    ++silences[path.target];
  }
  const auto untried = [&](const std::string& host) { return !heard.contains(host) && silences[host] == 1; };
  std::map<std::string, std::set<std::string>> cut_off;  // by the name of the port
  for (const DeadPathRow& path : dead) {
    const bool alone = untried(path.source) && untried(path.target);
    if (!alone && !(heard.contains(path.source) && heard.contains(path.target))) {
      for (const std::string& host : {path.source, path.target}) {
        if (!heard.contains(host)) cut_off[own_names.contains(host) ? own_names.at(host) : nic].insert(host);
      }
      continue;
    }
    findings.push_back(
        {.kind = "unreachable",
         .severity = Severity::fail,
         .text = fmt::format("{} and {} do not hear each other{}, {}.", path.source, path.target, through(nic),
                             alone ? "and neither was tried with another node" : "though both hear others"),
         .hosts = {path.source, path.target},
         .device = nic,
         .part = Part::path,
         .scope = Scope::pair});
  }
  for (const auto& [name, unheard] : cut_off) {
    const std::vector<std::string> hosts(unheard.begin(), unheard.end());
    findings.push_back({.kind = "unreachable",
                        .severity = Severity::fail,
                        .text = fmt::format("No other node hears {}{}{}.", base::host_list(hosts),
                                            through(name), name.empty() ? "" : ", though the port is up"),
                        .hosts = hosts,
                        .device = name,
                        .part = Part::link,
                        .scope = name.empty() ? Scope::host : Scope::device});
  }
}

void add_dead_directions(std::vector<TransferRow>& transfers, std::vector<Finding>& findings) {
  struct Way {
    std::set<std::string> dead_with;
    bool works = false;
  };
  std::map<std::string, std::array<Way, 2>> ways;
  for (const TransferRow& row : transfers) {
    Way& out = ways[row.source][kSends];
    Way& in = ways[row.target][kReceives];
    if (row.bytes > 0) {
      out.works = in.works = true;
    } else {
      out.dead_with.insert(row.target);
      in.dead_with.insert(row.source);
    }
  }
  const auto is_dead = [&](const std::string& host, std::size_t way) {
    const std::array<Way, 2>& own = ways[host];
    return !own.at(way).works && own.at(way).dead_with.size() > 1 && own.at(1 - way).works;
  };
  for (const std::size_t way : {kSends, kReceives}) {
    std::vector<std::string> hosts;
    for (const auto& entry : ways) {
      if (is_dead(entry.first, way)) hosts.push_back(entry.first);
    }
    if (hosts.empty()) continue;
    findings.push_back({.kind = "unreachable",
                        .severity = Severity::fail,
                        .text = fmt::format("Nothing gets {} {}, though the other direction works.",
                                            way == kSends ? "out of" : "into", base::host_list(hosts)),
                        .hosts = hosts,
                        .direction = way == kSends ? link_word::kSend : link_word::kReceive,
                        .part = Part::link,
                        .scope = Scope::host});
  }
  std::erase_if(transfers, [&](const TransferRow& row) {
    return is_dead(row.source, kSends) || is_dead(row.target, kReceives);
  });
}

void add_slow_rails(const std::vector<RailRate>& rails, const Rules& rules, std::vector<Finding>& findings) {
  for (const RailRate& rail : rails) {
    const std::string title = rail.nic + from_memory(rail.memory);
    const double of_line = rail.bytes_per_s / rail.line_bytes_per_s;
    if (const record::Standing standing = standing_of(rail, rails); standing.below(1 - rules.rail_loss)) {
      // A rail is not retested, so it fails only if its links were never fast.
      const bool never_fast = !(rail.peak_bytes_per_s >= (1 - rules.path_loss) * standing.typical);
      findings.push_back(
          {.kind = "slow_rail",
           // A NIC can be further from its GPU than the others are by design.
           .severity = standing.below(1 - rules.path_loss) && never_fast && rail.memory != link_word::kGpuDirect
                           ? rules.shared
                           : Severity::warn,
           .text = fmt::format("On most nodes, {} reaches only {} of the best port's rate.", title,
                               base::format_ratio(standing.ratio)),
           .device = rail.nic,
           .part = Part::network,
           .scope = Scope::rail,
           .figures = {{"bytes_per_s", rail.bytes_per_s}, {"of_best_ratio", standing.ratio}}});
      findings.back().explain("Look at the switches of that rail, or at a setting that the nodes share.");
    } else if (rail.bytes_per_s < threshold::kOfLineRate * rail.line_bytes_per_s) {
      findings.push_back({.kind = "below_line_rate",
                          .severity = rail.rdma ? Severity::warn : Severity::info,
                          .text = fmt::format("{} reaches {} of the speed that the port is rated for{}.", title,
                                              base::format_ratio(of_line),
                                              rail.rdma ? "" : "; one TCP stream may not fill a fast port"),
                          .device = rail.nic,
                          .part = Part::network,
                          .scope = Scope::rail,
                          .figures = {{"bytes_per_s", rail.bytes_per_s}, {"of_line_ratio", of_line}}});
    }
  }
}

}  // namespace stallmap::links
