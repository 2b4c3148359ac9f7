#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "validate/judge/thresholds.hpp"
#include "validate/rail_test.hpp"

namespace stallmap::validate {

/// A round in the making.
class Round {
 public:
  Round(const Fabric& fabric, const Bench& bench) : bench_(&bench), busy_(fabric.nodes.size()) {}

  [[nodiscard]] bool is_free(std::size_t node) const { return !busy_[node]; }
  [[nodiscard]] bool can_add(std::size_t one, std::size_t other) const {
    return one != other && is_free(one) && is_free(other) && !bench_->is_dead(one, other);
  }
  /// Whether both were free.
  bool add(const Flow& flow) {
    if (!can_add(flow.source, flow.target)) return false;
    busy_[flow.source] = busy_[flow.target] = true;
    flows.push_back(flow);
    return true;
  }

  std::vector<Flow> flows;

 private:
  const Bench* bench_;
  std::vector<bool> busy_;
};

/// What the phases of a rail test share.
struct RailTester {
  /// Long enough to hide a late wake-up, and short enough for hundreds of rounds.
  static constexpr double kSeconds = 0.05;

  [[nodiscard]] Round round() const { return {*fabric, *bench}; }
  /// Nothing if there are no flows, or no time.
  std::vector<FlowRow> run(std::vector<Flow> flows) const {
    // A path can die while the test runs.
    std::erase_if(flows, [&](const Flow& flow) { return bench->is_dead(flow.source, flow.target); });
    if (flows.empty() || !bench->has_time()) return {};
    std::vector<FlowRow> rows = bench->run(flows);
    add_flows(*fabric, rows);
    return rows;
  }
  void run_both_ways(std::vector<Flow> flows) const {
    run(flows);
    for (Flow& flow : flows) std::swap(flow.source, flow.target);
    run(flows);
  }
  /// `bytes`, unless a link on the way is known to be far slower.
  [[nodiscard]] double bytes_for(std::size_t source, std::size_t target) const {
    const double known = std::min(fabric->sides[source][kSends].best, fabric->sides[target][kReceives].best);
    return known > 0 ? std::min(bytes, 3 * kSeconds * known) : bytes;
  }

  Fabric* fabric;
  const Bench* bench;
  double bytes = 64 * 1024;  ///< of a flow that takes kSeconds
};

// The phases, each in a file of its own.

/// Sets `bytes`, and times each host's link with a few partners on its own leaf.
void screen_hosts(RailTester& tester);
/// Where many are slow, most sound nodes have had only slow partners. So those that beat the usual rate meet
/// the rest, for as long as that finds more.
void seek_faster_hosts(const RailTester& tester);
/// Retests those that look slow against known good partners: first side by side, then `alone`.
void retest_hosts(const RailTester& tester, bool alone);
void retest_latencies(const RailTester& tester);
/// Loads each leaf's uplinks with all its sound nodes, against a few other leaves.
void load_uplinks(const RailTester& tester);
void retest_uplinks(const RailTester& tester);
/// Returns whether it found a node on another leaf.
bool check_leaves(const RailTester& tester);
void seek_slow_paths(const RailTester& tester);

}  // namespace stallmap::validate
