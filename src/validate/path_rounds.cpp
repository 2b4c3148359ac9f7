#include <algorithm>
#include <deque>

#include "collectives/transport/pairing.hpp"
#include "validate/rounds.hpp"

namespace stallmap::validate {
namespace {

using Ends = std::pair<std::size_t, std::size_t>;

/// Every directed pair once. Those between a touched and an untouched node come first.
class PairSource {
 public:
  explicit PairSource(const Fabric& fabric)
      : fabric_(&fabric),
        size_(static_cast<int>(fabric.nodes.size())),
        rounds_(transport::spread_rounds(size_)),
        next_(std::ranges::any_of(fabric.nodes, &FabricNode::changed) ? 0 : rounds_.size()) {}

  /// Whether there were more.
  bool add_to(std::deque<Ends>& pending) {
    if (next_ == 2 * rounds_.size()) return false;
    const bool first_pass = next_ < rounds_.size();
    const int number = rounds_[next_++ % rounds_.size()];
    for (int place = 0; place < size_; ++place) {
      const int other = transport::partner_in(number, place, size_);
      const Ends ends(place, other);
      if (other >= 0 &&
          (fabric_->nodes[ends.first].changed != fabric_->nodes[ends.second].changed) == first_pass)
        pending.push_back(ends);
    }
    return true;
  }

 private:
  const Fabric* fabric_;
  int size_;
  std::vector<int> rounds_;
  std::size_t next_;
};

bool looks_slow(const Fabric& fabric, Ends ends) {
  return fabric.pair(ends.first, ends.second).best <
         (1 - fabric.rules.path_loss) * fabric.expected(ends.first, ends.second);
}

Flow flow_of(const RailTester& tester, Ends ends, const char* why) {
  const double share = std::string_view(why) == purpose::kPath ? 0.5 : 1;
  return {ends.first, ends.second,
          share * std::min(tester.bytes,
                           2 * RailTester::kSeconds * tester.fabric->expected(ends.first, ends.second)),
          why};
}

/// No uplink gets more than it can carry.
std::vector<Flow> take_round(const RailTester& tester, std::deque<Ends>& pending) {
  const Fabric& fabric = *tester.fabric;
  Round round = tester.round();
  std::vector<std::array<double, 2>> loads(fabric.leaves.size());
  std::erase_if(pending, [&](Ends ends) {
    const auto [source, target] = ends;
    const double rate = fabric.expected(source, target);
    if (tester.bench->is_dead(source, target) || fabric.miscabled(source) || fabric.miscabled(target) ||
        !(rate > 0) || !looks_slow(fabric, ends))
      return true;
    const std::array leaves{fabric.leaf_of[source], fabric.leaf_of[target]};
    const auto full = [&](std::size_t way) {
      const Fabric::Uplink& uplink = fabric.uplinks[leaves.at(way)].at(way);
      return uplink.narrow() && loads[leaves.at(way)].at(way) > 0 &&
             loads[leaves.at(way)].at(way) + rate > threshold::kMostUplinkLoad * uplink.best;
    };
    const bool crosses = leaves[0] != leaves[1];
    if ((crosses && (full(0) || full(1))) || !round.add(flow_of(tester, ends, purpose::kPath))) return false;
    for (std::size_t way = 0; crosses && way < 2; ++way) loads[leaves.at(way)].at(way) += rate;
    return true;
  });
  return round.flows;
}

}  // namespace

void seek_slow_paths(const RailTester& tester) {
  constexpr int kMostNamed = 16;
  const Fabric& fabric = *tester.fabric;
  PairSource source(fabric);
  std::deque<Ends> pending;
  int confirmed = 0;
  const auto confirm = [&](Ends ends) {
    while (looks_slow(fabric, ends) && fabric.pair(ends.first, ends.second).alone < kRetests &&
           !tester.run({flow_of(tester, ends, purpose::kPathAlone)}).empty()) {
    }
    return looks_slow(fabric, ends) && !tester.bench->is_dead(ends.first, ends.second);
  };
  while (tester.bench->has_spare_time() && confirmed < kMostNamed) {
    while (pending.size() < 4 * fabric.nodes.size() && source.add_to(pending)) {
    }
    if (pending.empty()) return;
    const std::vector<Flow> flows = take_round(tester, pending);
    if (!flows.empty() && tester.run(flows).empty()) return;
    for (const Flow& flow : flows) {
      const Ends ends(flow.source, flow.target);
      if (!looks_slow(fabric, ends)) continue;
      // Most are noise, and get a second chance beside others.
      if (fabric.pair(flow.source, flow.target).flows < 2) {
        pending.push_front(ends);
      } else if (confirm(ends)) {
        confirmed += confirm({ends.second, ends.first}) ? 2 : 1;
      }
    }
  }
}

}  // namespace stallmap::validate
