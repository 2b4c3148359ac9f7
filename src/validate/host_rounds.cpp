#include <algorithm>
#include <numeric>
#include <utility>

#include "base/statistics.hpp"
#include "collectives/transport/pairing.hpp"
#include "validate/rounds.hpp"

namespace stallmap::validate {
namespace {

/// A leaf's nodes meet each other, so that no uplink is in the way. Leaves of one or two nodes are pooled.
std::vector<std::vector<std::size_t>> circles_of(const Fabric& fabric, bool untouched_only) {
  std::vector<std::vector<std::size_t>> circles(1);
  for (std::vector<std::size_t> leaf : fabric.leaves) {
    std::erase_if(leaf, [&](std::size_t node) { return untouched_only && fabric.nodes[node].changed; });
    std::vector<std::size_t>& circle = leaf.size() < 3 ? circles[0] : circles.emplace_back();
    circle.insert(circle.end(), leaf.begin(), leaf.end());
  }
  if (circles[0].size() == 1 && circles.size() > 1) circles[1].push_back(std::exchange(circles[0], {})[0]);
  return circles;
}

std::vector<Flow> host_round(const RailTester& tester, std::size_t turn, const char* why,
                             bool untouched_only = false) {
  Round round = tester.round();
  for (const auto& circle : circles_of(*tester.fabric, untouched_only)) {
    const auto size = static_cast<int>(circle.size());
    if (size < 2) continue;
    // Neighbours in the list come first. They share a leaf that may be unknown, and often a fault.
    const int number = size > 4 && turn < 2 ? -1 - static_cast<int>(turn)
                                            : static_cast<int>(turn) % transport::round_count(size);
    for (int place = 0; place < size; ++place) {
      const int other = transport::partner_in(number, place, size);
      if (other > place)
        round.add({circle[static_cast<std::size_t>(place)], circle[static_cast<std::size_t>(other)],
                   tester.bytes, why});
    }
  }
  return round.flows;
}

/// Sound nodes, the best first: of its leaf, of its model, untouched, not yet met, and near in the list.
std::optional<std::size_t> best_partner(const RailTester& tester, const Round& round, std::size_t node,
                                        std::size_t way, bool alone) {
  const Fabric& fabric = *tester.fabric;
  const Fabric::Side& side = fabric.sides[node].at(way);
  std::optional<std::tuple<bool, bool, bool, bool, bool, bool, std::size_t, std::size_t>> best;
  for (std::size_t other = 0; other < fabric.nodes.size(); ++other) {
    if (!round.can_add(node, other)) continue;
    const bool known = std::ranges::find(side.partners, other) != side.partners.end();
    const bool met = alone ? side.tried_partners.contains(other) : known;
    // One partner could be behind a slow path, so a second is worth leaving the leaf for.
    const bool only_one = side.partners.size() < links::link_threshold::kLeastPartners && known;
    const std::tuple score(fabric.suspect(other, 1 - way), only_one,
                           fabric.leaf_of[other] != fabric.leaf_of[node], !fabric.alike(node, other), met,
                           fabric.nodes[other].changed, node > other ? node - other : other - node, other);
    if (!best || score < *best) best = score;
  }
  return best ? std::optional(std::get<7>(*best)) : std::nullopt;
}

Flow flow_of(const RailTester& tester, std::size_t node, std::size_t way, std::size_t partner,
             const char* why) {
  const auto [source, target] = way == kSends ? std::pair(node, partner) : std::pair(partner, node);
  const double rate = tester.fabric->sides[node].at(way).best;
  const bool longer = std::string_view(why) != purpose::kHost;
  return {source, target,
          longer && rate > 0 ? 2.5 * std::min(tester.bytes, RailTester::kSeconds * rate)
                             : tester.bytes_for(source, target),
          why};
}

/// Where the leaves are known, "alone" means that nothing else uses the same leaves.
std::vector<Flow> retest_round(const RailTester& tester, bool alone) {
  const Fabric& fabric = *tester.fabric;
  std::vector<std::tuple<double, std::size_t, std::size_t>> suspects;
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    for (const std::size_t way : {kSends, kReceives}) {
      // More tries for one that is near the line, or that will be compared with as many controls.
      const double ratio = fabric.ratio(node, way);
      const bool close = ratio >= links::link_threshold::kClearedByPeak ||
                         std::abs(1 - ratio - fabric.rules.fail_loss) < threshold::kNearTheLine;
      const int wanted = close ? threshold::kControls : kRetests;
      if (fabric.suspect(node, way) && fabric.sides[node].at(way).alone < wanted &&
          fabric.sides[node].at(way).tries < 3 * wanted)
        suspects.emplace_back(fabric.sides[node].at(way).best, node, way);
    }
  }
  std::sort(suspects.begin(), suspects.end());
  Round round = tester.round();
  std::set<std::size_t> leaves;
  for (const auto& [rate, node, way] : suspects) {
    if (!round.is_free(node) || leaves.contains(fabric.leaf_of[node])) continue;
    const auto partner = best_partner(tester, round, node, way, alone);
    if (!partner || leaves.contains(fabric.leaf_of[*partner])) continue;
    round.add(flow_of(tester, node, way, *partner, alone ? purpose::kAlone : purpose::kHost));
    if (alone) leaves.insert({fabric.leaf_of[node], fabric.leaf_of[*partner]});
  }
  return round.flows;
}

/// Behind uplinks that are narrower than a link, a node on the wrong leaf looks slow with all but its real
/// neighbours.
void seek_real_leaf(const RailTester& tester, std::size_t node) {
  constexpr std::size_t kMostLeaves = 16;
  const Fabric& fabric = *tester.fabric;
  const auto& uplink = fabric.uplinks[fabric.leaf_of[node]][kSends];
  const auto slow = [&] { return fabric.suspect(node, kSends) && fabric.suspect(node, kReceives); };
  if (!slow() || !uplink.narrow() || fabric.sides[node][kSends].best > threshold::kBehindUplink * uplink.best)
    return;
  for (std::size_t step = 1; step < std::min(fabric.leaves.size(), kMostLeaves) && slow(); ++step) {
    const auto& leaf = fabric.leaves[(fabric.leaf_of[node] + step) % fabric.leaves.size()];
    const auto partner = std::ranges::find_if(leaf, [&](std::size_t other) {
      return !fabric.suspect(other, kSends) && !fabric.suspect(other, kReceives) &&
             !tester.bench->is_dead(node, other);
    });
    if (partner == leaf.end()) continue;
    const double before = fabric.sides[node][kSends].best;
    tester.run({{node, *partner, tester.bytes, purpose::kAlone}});
    for (int turn = 0;
         turn < 2 * kRetests && fabric.pair(node, *partner).best > threshold::kFasterElsewhere * before;
         ++turn) {
      const std::size_t way = turn % 2 == 0 ? kReceives : kSends;
      if (fabric.suspect(node, way)) tester.run({flow_of(tester, node, way, *partner, purpose::kAlone)});
    }
  }
}

/// Times sound nodes that are like this one as it was retested. They take turns, so that no one link decides.
void time_controls(const RailTester& tester, std::size_t like) {
  const Fabric& fabric = *tester.fabric;
  const auto sound = [&](std::size_t node, std::size_t way) {
    return fabric.alike(node, like) && !fabric.suspect(node, way) &&
           fabric.sides[node].at(way).longer < kRetests;
  };
  std::vector<Flow> flows;
  const auto wanted = static_cast<std::size_t>(threshold::kControls);
  for (const std::vector<std::size_t>& circle : circles_of(fabric, false)) {
    for (std::size_t at = 0; at < circle.size() && flows.size() < wanted; ++at) {
      const std::size_t source = circle[at];
      const auto target = std::ranges::find_if(circle, [&](std::size_t other) {
        return other != source && sound(other, kReceives) && !tester.bench->is_dead(source, other);
      });
      if (sound(source, kSends) && target != circle.end())
        flows.push_back(flow_of(tester, source, kSends, *target, purpose::kControl));
    }
  }
  for (std::size_t turn = 0; turn < wanted && !flows.empty() && fabric.control(like) < fabric.typical(like);
       ++turn)
    tester.run({flows[turn % flows.size()]});
}

/// Buffers and late starts flatter short flows more than long ones, so a small loss may be the retest's own.
void check_standard(const RailTester& tester) {
  const Fabric& fabric = *tester.fabric;
  std::vector<std::size_t> done;
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    const auto in_doubt = [&](std::size_t way) {
      return fabric.sides[node].at(way).longer >= kRetests && fabric.suspect(node, way) &&
             fabric.ratio(node, way) >= links::link_threshold::kClearedByPeak;
    };
    if ((!in_doubt(kSends) && !in_doubt(kReceives)) ||
        std::ranges::any_of(done, [&](std::size_t other) { return fabric.alike(node, other); }))
      continue;
    time_controls(tester, node);
    done.push_back(node);
  }
}

/// Grows the flows until those of the faster links take kSeconds.
void size_flows(RailTester& tester) {
  // Three nodes make one pair at a time, and a slow node is in two of the three pairs.
  const bool three = tester.fabric->nodes.size() == 3;
  std::size_t failures = 0;
  for (double growth = INFINITY; growth > 1.3 && tester.bytes < 1e11 && failures < 4;) {
    std::vector<double> seconds;
    for (std::size_t turn = 0; turn < (three ? 3U : 1U); ++turn) {
      for (const FlowRow& flow : tester.run(host_round(tester, failures + turn, purpose::kSizing))) {
        if (flow.seconds > 0) seconds.push_back(flow.seconds);
      }
    }
    // All the pairs of that turn may be dead.
    if (seconds.empty()) {
      ++failures;
      continue;
    }
    growth = RailTester::kSeconds / base::percentile(seconds, three ? 0 : 0.3);
    tester.bytes *= std::clamp(growth, 1.0, 8.0);
  }
}

}  // namespace

void screen_hosts(RailTester& tester) {
  size_flows(tester);
  // Among three, a slow node leaves the others one good partner, and a rate counts once it is reached twice.
  const bool few = std::ranges::any_of(circles_of(*tester.fabric, false),
                                       [](const auto& circle) { return circle.size() == 3; });
  for (std::size_t turn = 0; turn < (few ? 6U : 3U); ++turn)
    tester.run_both_ways(host_round(tester, turn, purpose::kHost));
  // Those that set the standard must meet each other, or a fault of the touched nodes would lower it.
  for (std::size_t turn = 0; turn < 3 && std::ranges::any_of(tester.fabric->nodes, &FabricNode::changed);
       ++turn)
    tester.run_both_ways(host_round(tester, turn, purpose::kHost, true));
  tester.fabric->settle();
  seek_faster_hosts(tester);
  tester.fabric->settle();
  // On busy nodes the first guess is short, and short flows are the least exact.
  std::vector<double> rates;
  for (const auto& both : tester.fabric->sides) rates.push_back(both[kSends].best);
  tester.bytes = std::max(tester.bytes, RailTester::kSeconds * base::low_median(rates));
}

void retest_hosts(const RailTester& tester, bool alone) {
  for (int turn = 0;
       (alone || turn < 4) && tester.bench->has_time() && !tester.run(retest_round(tester, alone)).empty();
       ++turn)
    tester.fabric->settle();
  for (std::size_t node = 0; alone && node < tester.fabric->nodes.size(); ++node) seek_real_leaf(tester, node);
  tester.fabric->settle();
  if (alone) check_standard(tester);
}

void retest_latencies(const RailTester& tester) {
  const Fabric& fabric = *tester.fabric;
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    // The nearest in the list come first, in turns.
    std::vector<std::size_t> partners;
    for (std::size_t step = 1; fabric.lags(node) && step < fabric.nodes.size() && partners.size() < kRetests;
         ++step) {
      const std::size_t other = (node + step) % fabric.nodes.size();
      if (!fabric.lags(other) && !tester.bench->is_dead(node, other)) partners.push_back(other);
    }
    for (std::size_t turn = 0; !partners.empty() && turn < kRetests && fabric.lags(node); ++turn)
      tester.run({{node, partners[turn % partners.size()], 0, purpose::kLatency}});
  }
}

}  // namespace stallmap::validate
