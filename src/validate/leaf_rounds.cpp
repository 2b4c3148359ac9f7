#include <algorithm>

#include "collectives/transport/pairing.hpp"
#include "validate/rounds.hpp"

namespace stallmap::validate {
namespace {

using Nodes = std::vector<std::size_t>;

/// Those whose leaf is unknown belong to none.
Nodes known_leaves(const Fabric& fabric) {
  Nodes leaves;
  for (std::size_t leaf = 0; leaf < fabric.leaves.size(); ++leaf) {
    if (!fabric.nodes[fabric.leaves[leaf][0]].leaf.empty()) leaves.push_back(leaf);
  }
  return leaves;
}

Nodes sound_nodes(const Fabric& fabric, std::size_t leaf, std::size_t way) {
  Nodes nodes = fabric.leaves[leaf];
  std::erase_if(nodes, [&](std::size_t node) {
    return fabric.ratio(node, way) < threshold::kSoundHelper || fabric.miscabled(node);
  });
  return nodes;
}

/// Pairs the free nodes of the two lists. `turn` shifts them against each other.
void pair_up(Round& round, const Nodes& sources, const Nodes& targets, std::size_t turn, double bytes,
             const char* why) {
  for (std::size_t place = 0; place < sources.size(); ++place) {
    for (std::size_t tried = 0; tried < targets.size() && round.is_free(sources[place]); ++tried)
      round.add({sources[place], targets[(place + turn + tried) % targets.size()], bytes, why});
  }
}

void add_crossing(const RailTester& tester, Round& round, std::size_t from, std::size_t to, std::size_t turn,
                  const char* why) {
  const Fabric& fabric = *tester.fabric;
  const Nodes sources = sound_nodes(fabric, from, kSends);
  const Nodes targets = sound_nodes(fabric, to, kReceives);
  const auto flows = static_cast<double>(std::min(sources.size(), targets.size()));
  // Together they should take about as long as one flow, so as not to overflow a queue.
  const double known = std::min(fabric.uplinks[from][kSends].best, fabric.uplinks[to][kReceives].best);
  pair_up(round, sources, targets, turn,
          std::min(tester.bytes, std::max(1.5 * RailTester::kSeconds * known, 1.5 * tester.bytes) / flows),
          why);
}

/// The leaf with the widest uplinks that is not yet in use.
std::optional<std::size_t> best_helper(const Fabric& fabric, const std::set<std::size_t>& used,
                                       std::size_t leaf, std::size_t turn) {
  Nodes free = known_leaves(fabric);
  std::erase_if(free, [&](std::size_t other) { return other == leaf || used.contains(other); });
  if (free.empty()) return std::nullopt;
  std::ranges::stable_sort(free, std::greater(), [&](std::size_t other) {
    return std::min(fabric.uplinks[other][kSends].best, fabric.uplinks[other][kReceives].best);
  });
  const bool second_will_do =
      free.size() > 1 &&
      fabric.uplinks[free[1]][kSends].best > threshold::kSoundHelper * fabric.uplinks[free[0]][kSends].best;
  return free[second_will_do ? turn % 2 : 0];
}

bool needs_leaf_test(const Fabric& fabric, std::size_t node) {
  const Fabric::Membership& own = fabric.memberships[node];
  return !own.cleared() && own.trials < 2 * kRetests && !fabric.miscabled(node) &&
         std::min(fabric.ratio(node, kSends), fabric.ratio(node, kReceives)) >= threshold::kSoundHelper;
}

/// Up to half of a leaf's nodes talk to each other, and the rest fill its uplink. Returns whether it added any.
bool add_leaf_test(const RailTester& tester, Round& round, std::size_t leaf, std::size_t helper,
                   std::size_t turn) {
  const Fabric& fabric = *tester.fabric;
  Nodes nodes = fabric.leaves[leaf];
  const Nodes helpers = sound_nodes(fabric, helper, kReceives);
  // If one of the flows that filled the uplink was a stray's, it is narrower than it looked.
  double capacity = INFINITY;
  for (const Fabric::Uplink& uplink : fabric.uplinks[leaf])
    capacity = std::fmin(capacity, uplink.best * (1 / fabric.typical(nodes[0]) - 1 / uplink.demand));
  if (nodes.size() < 3 || !(capacity < threshold::kFillableUplink * static_cast<double>(nodes.size() - 1)))
    return false;
  const std::size_t needed = std::min(fabric.loaders_needed(leaf), nodes.size() - 2);
  if (helpers.size() < needed) return false;
  const std::size_t pairs = (nodes.size() - std::max(needed, std::min(nodes.size() / 2, nodes.size() - 2))) / 2;
  std::ranges::stable_sort(nodes, {}, [&](std::size_t node) {
    return std::pair(fabric.memberships[node].trials, fabric.memberships[node].best[kReceives][0] > 0);
  });
  std::size_t added = 0;
  for (const std::size_t node : nodes) {
    if (added == pairs || !needs_leaf_test(fabric, node)) continue;
    const Fabric::Membership& own = fabric.memberships[node];
    const bool fresh = own.trials == 0 && own.best[kReceives][0] == 0;
    Nodes partners = nodes;
    std::erase_if(partners, [&](std::size_t other) {
      return !round.can_add(node, other) || fabric.ratio(other, kReceives) < threshold::kSoundHelper ||
             fabric.miscabled(other);
    });
    if (partners.empty()) continue;
    // A first test serves two nodes. A retest needs a partner that is known to be here.
    const std::size_t partner = *std::ranges::min_element(partners, {}, [&](std::size_t other) {
      return std::pair(fabric.memberships[other].cleared() == fresh, own.partners.contains(other));
    });
    added += round.add({node, partner, 0.7 * tester.bytes, purpose::kLeafOut}) ? 1 : 0;
  }
  if (added > 0)
    pair_up(round, nodes, helpers, turn,
            tester.bytes *
                std::clamp(1.5 * (capacity + 2) / static_cast<double>(nodes.size() - 2 * added), 0.3, 1.0),
            purpose::kLoad);
  return added > 0;
}

}  // namespace

void load_uplinks(const RailTester& tester) {
  const Nodes leaves = known_leaves(*tester.fabric);
  const auto count = static_cast<int>(leaves.size());
  const std::vector<int> numbers = transport::spread_rounds(count);
  for (std::size_t turn = 0; turn < 3 && count > 1; ++turn) {
    for (const bool forwards : {true, false}) {
      Round round = tester.round();
      for (int place = 0; place < count; ++place) {
        const int other = transport::partner_in(numbers[turn % numbers.size()], place, count);
        if (other >= 0 && (other > place) == forwards)
          add_crossing(tester, round, leaves[static_cast<std::size_t>(place)],
                       leaves[static_cast<std::size_t>(other)], turn, purpose::kUplink);
      }
      tester.run(round.flows);
      tester.fabric->settle();
    }
  }
}

void retest_uplinks(const RailTester& tester) {
  const Fabric& fabric = *tester.fabric;
  // A node on the wrong leaf ties two leaves together, so the first few suspects each get a round of their own.
  const std::size_t lone_turns = 2 * std::size_t{threshold::kLoneUplinks};
  for (std::size_t turn = 0; turn < lone_turns + 6 * std::size_t{kRetests}; ++turn) {
    const bool lone = turn < lone_turns;
    Round round = tester.round();
    std::set<std::size_t> used;
    for (const std::size_t leaf : known_leaves(fabric)) {
      const std::size_t way = turn % 2;
      const bool suspect =
          !(fabric.uplink_ratio(leaf, way) >= 1 - threshold::kUplinkSuspectOfLoss * fabric.rules.uplink_loss) &&
          fabric.uplinks[leaf].at(way).alone < (lone ? 1 : kRetests);
      const auto helper =
          suspect && !used.contains(leaf) ? best_helper(fabric, used, leaf, turn / 2) : std::nullopt;
      if (!helper) continue;
      used.insert({leaf, *helper});
      add_crossing(tester, round, way == kSends ? leaf : *helper, way == kSends ? *helper : leaf, turn,
                   purpose::kUplinkAlone);
      if (lone) break;
    }
    if (!tester.run(round.flows).empty()) tester.fabric->settle();
  }
}

bool check_leaves(const RailTester& tester) {
  const Fabric& fabric = *tester.fabric;
  for (std::size_t turn = 0; tester.bench->has_time(); ++turn) {
    Round round = tester.round();
    std::set<std::size_t> used;
    // The leaves take turns to be tested and to help.
    Nodes leaves = known_leaves(fabric);
    if (turn % 2 == 1) std::ranges::reverse(leaves);
    for (const std::size_t leaf : leaves) {
      if (used.contains(leaf) || std::ranges::none_of(fabric.leaves[leaf], [&](std::size_t node) {
            return needs_leaf_test(fabric, node);
          }))
        continue;
      const auto helper = best_helper(fabric, used, leaf, turn / 2);
      if (helper && add_leaf_test(tester, round, leaf, *helper, turn)) used.insert({leaf, *helper});
    }
    if (tester.run(round.flows).empty()) break;
    // Which way a stray flow crosses the uplink depends on which end has strayed, so only the load turns round.
    for (Flow& flow : round.flows) {
      if (std::string_view(flow.purpose) == purpose::kLoad) {
        std::swap(flow.source, flow.target);
      } else {
        flow.purpose = purpose::kLeafIn;
      }
    }
    tester.run(round.flows);
  }
  tester.fabric->settle();
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    if (fabric.miscabled(node)) return true;
  }
  return false;
}

}  // namespace stallmap::validate
