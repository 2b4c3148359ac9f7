#include "collectives/links/judge/fabric.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/statistics.hpp"
#include "record/outliers.hpp"

namespace stallmap::links {

namespace threshold = link_threshold;

bool Fabric::Membership::cleared() const {
  return std::ranges::any_of(best, [](const auto& role) {
    return std::min(role[0], role[1]) >=
           threshold::kOnLeaf * std::clamp(std::max(role[0], role[1]), 1.0, threshold::kMostFlattered);
  });
}

Fabric::Fabric(std::vector<FabricNode> all, const Rules& lines)
    : rules(lines),
      nodes(std::move(all)),
      sides(nodes.size()),
      memberships(nodes.size()),
      delays(nodes.size()) {
  std::map<std::string, std::size_t> leaf_places;
  std::map<std::string, std::size_t> model_places;
  for (const FabricNode& node : nodes) {
    leaf_of.push_back(leaf_places.try_emplace(node.leaf, leaf_places.size()).first->second);
    leaves.resize(leaf_places.size());
    leaves[leaf_of.back()].push_back(places_.size());
    models_.push_back(model_places.try_emplace(node.model, model_places.size()).first->second);
    places_.emplace(node.host, places_.size());
  }
  typical_.assign(model_places.size(), NAN);
  typical_latency_ = typical_;
  controls_.resize(typical_.size());
  uplinks.resize(leaves.size());
}

Fabric::Pair Fabric::pair(std::size_t source, std::size_t target) const {
  const auto found = pairs_.find(source * nodes.size() + target);
  return found != pairs_.end() ? found->second : Pair{};
}

std::string Fabric::usual_nic() const {
  std::map<std::string, int> counts;
  for (const FabricNode& node : nodes) ++counts[node.nic];
  return std::ranges::max_element(nodes, {}, [&](const FabricNode& node) { return counts[node.nic]; })->nic;
}

void Fabric::add(const Timing& timing) {
  const std::array ends{timing.source, timing.target};
  const double rate = timing.bytes_per_s;
  Pair& own = pairs_[ends[0] * nodes.size() + ends[1]];
  const bool stalled =
      rate < threshold::kStalled * own.best || (own.flows == 1 && own.best < threshold::kStalled * rate);
  own.best = std::max(own.best, rate);
  own.peak = std::max(own.peak, timing.peak_bytes_per_s);
  own.flows += timing.transfers;
  own.alone += timing.alone ? timing.transfers : 0;
  for (const std::size_t way : {kSends, kReceives})
    sides[ends.at(way)].at(way).stalls += stalled && leaf_of[ends[0]] == leaf_of[ends[1]] ? 1 : 0;
  if (timing.length == Timing::Length::brief) return;

  const auto rank = [&](std::array<double, 2>& top) {
    top = {std::max(top[0], rate), std::max(top[1], timing.transfers > 1 ? rate : std::min(top[0], rate))};
  };
  const bool met = std::exchange(own.partners, true);
  const std::array before{sides[ends[0]][kSends].best, sides[ends[1]][kReceives].best};
  const std::array fastest{sides[ends[0]][kSends].top[0], sides[ends[1]][kReceives].top[0]};
  for (const std::size_t way : {kSends, kReceives}) {
    Side& side = sides[ends.at(way)].at(way);
    // The good partner in a retest is not being tested.
    const bool tested = timing.alone && before.at(way) <= before.at(1 - way);
    // A partner that has never been faster may itself have held a longer flow back. A flow of the usual length
    // that is far below what this link has done was held back on the way, as by an uplink.
    const bool own_doing = timing.length == Timing::Length::longer
                               ? rate < (1 - tolerance()) * fastest.at(1 - way)
                               : rate >= threshold::kRetestOfBest * before.at(way);
    const int retests = tested && own_doing ? timing.transfers : 0;
    rank(side.top);
    side.peak = std::max(side.peak, timing.peak_bytes_per_s);
    side.flows += timing.transfers;
    side.alone += retests;
    if (!met) side.partners.push_back(ends.at(1 - way));
    if (timing.length == Timing::Length::longer) {
      if (tested) rank(side.top_longer);
      side.longer += retests;
      side.tries += timing.transfers;
      side.tried_partners.insert(ends.at(1 - way));
    }
    side.best = side.longer >= threshold::kRetests ? side.top_longer[1] : side.top.at(side.flows > 1 ? 1 : 0);
  }
}

void Fabric::add_control(const Timing& timing) {
  std::array<double, 2>& top = controls_[models_[timing.source]];
  top = {std::max(top[0], timing.bytes_per_s), std::max(top[1], std::min(top[0], timing.bytes_per_s))};
}

double Fabric::standard(std::size_t node, std::size_t way) const {
  const Side& side = sides[node].at(way);
  // Flattery explains only a small loss. A control that is far slower has met a fault of its own.
  const bool controlled = side.longer >= threshold::kRetests &&
                          std::min(control(node), side.best) >= threshold::kClearedByPeak * typical(node);
  return controlled ? std::min(control(node), typical(node)) : typical(node);
}

void Fabric::add_under_load(const Timing& timing, bool inwards) {
  const std::array ends{timing.source, timing.target};
  const double share =
      timing.bytes_per_s / std::min(sides[ends[0]][kSends].best, sides[ends[1]][kReceives].best);
  for (const std::size_t role : {kSends, kReceives}) {
    double& best = memberships[ends.at(role)].best.at(role).at(inwards ? 1 : 0);
    best = std::max(best, share);
  }
  memberships[ends[0]].trials += inwards ? 1 : 0;
  memberships[ends[0]].partners.insert(ends[1]);
}

void Fabric::add_latency(std::size_t one, std::size_t other, double seconds, int alone) {
  if (!(seconds > 0)) return;
  for (const auto& [own, partner] : {std::pair(one, other), {other, one}}) {
    delays[own].least = std::min(delays[own].least, seconds);
    delays[own].alone += alone;
    delays[own].partners.insert(partner);
  }
}

bool Fabric::lags(std::size_t node) const {
  const double usual = typical_latency(node);
  return !delays[node].partners.empty() && delays[node].least > threshold::kHighLatency * usual &&
         delays[node].least - usual > (by_verbs ? threshold::kLatencyExcessOfVerbs : threshold::kLatencyExcess);
}

void Fabric::settle_typical() {
  std::vector<std::vector<double>> latencies(typical_.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (!delays[node].partners.empty()) latencies[models_[node]].push_back(delays[node].least);
  }
  std::ranges::transform(latencies, typical_latency_.begin(), base::low_median);
  // Untouched nodes set the standard, where there are some.
  std::vector<std::array<std::vector<double>, 2>> rates(typical_.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const Side& side : sides[node]) {
      if (side.flows > 0) rates[models_[node]].at(nodes[node].changed ? 1 : 0).push_back(side.best);
    }
  }
  for (std::size_t model = 0; model < rates.size(); ++model) {
    auto& [untouched, changed] = rates[model];
    if (untouched.size() < threshold::kLeastUntouched)
      untouched.insert(untouched.end(), changed.begin(), changed.end());
    typical_[model] = record::typical_of(record::Measure::rate, untouched);
  }
}

void Fabric::settle() {
  settle_typical();
  uplinks.assign(leaves.size(), {});
  for (const Crossing& crossing : crossings_) {
    // A node on another leaf goes round the uplink.
    if (std::ranges::any_of(crossing.nodes, [&](std::size_t node) { return miscabled(node); })) continue;
    // The flows are of one size, so the slowest link sets their time.
    double slowest = INFINITY;
    for (std::size_t at = 0; at < crossing.nodes.size(); ++at)
      slowest = std::min(slowest, sides[crossing.nodes[at]].at(at % 2).best);
    const double demand = slowest * static_cast<double>(crossing.nodes.size()) / 2;
    for (const std::size_t way : {kSends, kReceives}) {
      Uplink& uplink = uplinks[leaf_of[crossing.nodes.at(way)]].at(way);
      uplink.best = std::max(uplink.best, std::min(crossing.bytes_per_s, demand));
      uplink.demand = std::max(uplink.demand, demand);
      uplink.flows = std::max(uplink.flows, crossing.nodes.size() / 2);
      uplink.alone += crossing.alone ? 1 : 0;
      uplink.partners.insert(leaf_of[crossing.nodes.at(1 - way)]);
    }
  }
  std::vector<double> rates;
  std::vector<double> shares;
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (const std::size_t way : {kSends, kReceives}) {
      if (uplinks[leaf].at(way).best == 0) continue;
      rates.push_back(uplinks[leaf].at(way).best);
      shares.push_back(share_of_links(leaf, way));
    }
  }
  usual_uplink_share_ = record::typical_of(record::Measure::rate, shares);
  usual_uplink_ = record::typical_of(record::Measure::rate, rates);
}

bool Fabric::at_own_limit(std::size_t node, std::size_t way) const {
  const Side& side = sides[node].at(way);
  if (side.partners.size() < threshold::kLeastPartners) return false;
  const double enough = side.best / (1 - rules.warn_loss);
  const auto near = [&](std::size_t partner) { return leaf_of[partner] == leaf_of[node]; };
  const auto wide = [&](std::size_t other, std::size_t its_way) {
    return uplinks[leaf_of[other]].at(its_way).best > enough;
  };
  const bool within_leaf =
      std::cmp_greater_equal(std::ranges::count_if(side.partners, near), threshold::kLeastPartners);
  return std::ranges::any_of(side.partners, [&](std::size_t partner) {
    return sides[partner].at(1 - way).best > enough &&
           (near(partner) || within_leaf || (wide(node, way) && wide(partner, 1 - way)));
  });
}

bool Fabric::miscabled(std::size_t node) const {
  const Membership& own = memberships[node];
  const auto sound =
      std::ranges::count_if(own.partners, [&](std::size_t partner) { return memberships[partner].cleared(); });
  return !own.cleared() && own.trials >= threshold::kRetests &&
         std::cmp_greater_equal(sound, threshold::kLeastPartners);
}

std::size_t Fabric::loaders_needed(std::size_t leaf) const {
  const double links =
      std::max(uplinks[leaf][kSends].best, uplinks[leaf][kReceives].best) / typical(leaves[leaf][0]);
  return static_cast<std::size_t>(std::fmax(std::ceil(links / threshold::kFullUplink) - 1, 1));
}

double Fabric::expected(std::size_t source, std::size_t target) const {
  double rate = std::min(sides[source][kSends].best, sides[target][kReceives].best);
  if (leaf_of[source] == leaf_of[target]) return rate;
  for (const Uplink* uplink : {&uplinks[leaf_of[source]][kSends], &uplinks[leaf_of[target]][kReceives]}) {
    if (uplink->narrow()) rate = std::min(rate, uplink->best);
  }
  return rate;
}

double Fabric::uplink_ratio(std::size_t leaf, std::size_t way) const {
  const Uplink& own = uplinks[leaf].at(way);
  double proven = 0;
  for (const std::size_t partner : own.partners) proven = std::max(proven, uplinks[partner].at(1 - way).best);
  return std::max(own.best / std::min({own.demand, usual_uplink_, proven}),
                  share_of_links(leaf, way) / usual_uplink_share_);
}

bool Fabric::uplink_held_back(std::size_t leaf, std::size_t way) const {
  const Uplink& own = uplinks[leaf].at(way);
  const auto best_of = [&](std::size_t partner) { return uplinks[partner].at(1 - way).best; };
  return own.narrow() &&
         std::ranges::none_of(
             own.partners,
             [&](std::size_t partner) { return best_of(partner) > threshold::kPastUplink * own.best; }) &&
         std::ranges::any_of(own.partners, [&](std::size_t partner) {
           const Uplink& theirs = uplinks[partner].at(1 - way);
           return theirs.narrow() && threshold::kPastUplink * theirs.best < own.best;
         });
}

double Fabric::share_of_links(std::size_t leaf, std::size_t way) const {
  return uplinks[leaf].at(way).best / (typical(leaves[leaf][0]) * static_cast<double>(leaves[leaf].size()));
}

}  // namespace stallmap::links
