#include "validate/rounds.hpp"

namespace stallmap::validate {
namespace {

/// One of its own leaf, if there is any.
std::optional<std::size_t> next_candidate(const Fabric& fabric, const Round& round, std::size_t node,
                                          const std::set<std::size_t>& candidates) {
  std::optional<std::size_t> found;
  for (const std::size_t other : candidates) {
    if (!round.can_add(node, other) || !fabric.alike(node, other)) continue;
    if (fabric.leaf_of[other] == fabric.leaf_of[node]) return other;
    if (!found) found = other;
  }
  return found;
}

}  // namespace

void seek_faster_hosts(const RailTester& tester) {
  constexpr int kMostBarrenRounds = 3;
  const Fabric& fabric = *tester.fabric;
  std::set<std::size_t> candidates;
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) candidates.insert(node);
  std::vector<std::size_t> fast;
  // The usual rate stays as it is until the fabric is settled again.
  const auto find_more = [&] {
    const std::size_t before = fast.size();
    for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
      const auto& [sends, receives] = fabric.sides[node];
      if (std::min(sends.top[0], receives.top[0]) * (1 - fabric.rules.fail_loss) > fabric.typical(node) &&
          std::ranges::count(fast, node) == 0) {
        fast.push_back(node);
        candidates.erase(node);
      }
    }
    return fast.size() > before;
  };
  find_more();
  for (int barren = 0; fast.size() > 1 && barren < kMostBarrenRounds; barren = find_more() ? 0 : barren + 1) {
    Round round = tester.round();
    for (const std::size_t node : fast) {
      if (const auto other = next_candidate(fabric, round, node, candidates)) {
        round.add({node, *other, tester.bytes, purpose::kHost});
        candidates.erase(*other);
      }
    }
    if (round.flows.empty()) break;
    tester.run_both_ways(round.flows);
  }
  // A rate counts once it has been reached twice.
  for (std::size_t shift = 0; fast.size() > 1 && shift < 2; ++shift) {
    Round round = tester.round();
    for (std::size_t at = shift; at < fast.size(); at += 2)
      round.add({fast[at], fast[(at + 1) % fast.size()], tester.bytes, purpose::kHost});
    tester.run_both_ways(round.flows);
  }
}

}  // namespace stallmap::validate
