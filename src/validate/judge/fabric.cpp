#include "validate/judge/fabric.hpp"

#include <algorithm>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "collectives/links/links.hpp"
#include "compare/compare.hpp"
#include "record/inventory_rows.hpp"
#include "site/site.hpp"

namespace stallmap::validate {
namespace {}  // namespace

std::vector<FabricNode> fabric_nodes(const record::RunRecord& record,
                                     const std::vector<links::RailPortRow>& ports) {
  std::map<std::string, std::string> leaves = site::leaves_of(record);
  std::map<std::string, std::string> models = record::models_of(record);
  const std::vector<std::string> listed = base::expand_hosts(record::text_of(record.settings, "changed"));
  const std::set<std::string> changed(listed.begin(), listed.end());
  std::vector<FabricNode> nodes;
  for (const links::RailPortRow& port : ports) {
    if (port.host_rank >= 0)
      nodes.push_back({port.host, port.nic, models[port.host], leaves[port.host], changed.contains(port.host)});
  }
  return nodes;
}

Fabric::Fabric(std::vector<FabricNode> all, const compare::Losses& thresholds)
    : losses(thresholds), nodes(std::move(all)), sides(nodes.size()), memberships(nodes.size()) {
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
  uplinks.resize(leaves.size());
}

Fabric::Pair Fabric::pair(std::size_t source, std::size_t target) const {
  const auto found = pairs_.find(source * nodes.size() + target);
  return found != pairs_.end() ? found->second : Pair{};
}

void Fabric::add(std::span<const FlowRow> round) {
  add_crossings(round);
  for (const FlowRow& flow : round) {
    const bool in = flow.purpose == purpose::kLeafIn;
    if (flow.purpose == purpose::kHost || flow.purpose == purpose::kAlone ||
        flow.purpose.starts_with(purpose::kPath))
      add_single(flow);
    if (!in && flow.purpose != purpose::kLeafOut) continue;
    const std::array ends{place_of(flow.source), place_of(flow.target)};
    const double share = static_cast<double>(flow.bytes) / flow.seconds /
                         std::min(sides[ends[0]][kSends].best, sides[ends[1]][kReceives].best);
    for (const std::size_t role : {kSends, kReceives}) {
      double& best = memberships[ends.at(role)].best.at(role).at(in ? 1 : 0);
      best = std::max(best, share);
    }
    memberships[ends[0]].trials += in ? 1 : 0;
    memberships[ends[0]].partners.insert(ends[1]);
  }
}

void Fabric::add_single(const FlowRow& flow) {
  const std::array ends{place_of(flow.source), place_of(flow.target)};
  const double rate = static_cast<double>(flow.bytes) / flow.seconds;
  const bool alone = flow.purpose.ends_with(purpose::kAlone);
  Pair& own = pairs_[ends[0] * nodes.size() + ends[1]];
  const bool stalled = rate < 0.2 * own.best || (own.flows == 1 && own.best < 0.2 * rate);
  own = {std::max(own.best, rate), own.flows + 1, own.alone + (alone ? 1 : 0)};
  const std::array before{sides[ends[0]][kSends].best, sides[ends[1]][kReceives].best};
  for (const std::size_t way : {kSends, kReceives}) {
    Side& side = sides[ends.at(way)].at(way);
    // The good partner in a retest is not being tested.
    const bool retest = alone && before.at(way) <= before.at(1 - way);
    side.stalls += stalled && leaf_of[ends[0]] == leaf_of[ends[1]] ? 1 : 0;
    // The search for slow paths has shorter flows, which are not as exact.
    if (flow.purpose.starts_with(purpose::kPath)) continue;
    const auto rank = [&](std::array<double, 2>& top) {
      top = {std::max(top[0], rate), std::max(top[1], std::min(top[0], rate))};
    };
    rank(side.top);
    if (retest) rank(side.top_alone);
    ++side.flows;
    side.partners.insert(ends.at(1 - way));
    side.alone += retest ? 1 : 0;
    side.tries += alone ? 1 : 0;
    side.best = side.alone >= kRetests ? side.top_alone[1] : side.top.at(side.flows > 1 ? 1 : 0);
    if (alone) side.alone_partners.insert(ends.at(1 - way));
  }
}

void Fabric::add_crossings(std::span<const FlowRow> round) {
  std::map<std::array<std::size_t, 2>, std::vector<const FlowRow*>> by_leaves;
  for (const FlowRow& flow : round) {
    if (flow.purpose.starts_with(purpose::kUplink))
      by_leaves[{leaf_of[place_of(flow.source)], leaf_of[place_of(flow.target)]}].push_back(&flow);
  }
  for (const auto& [ends, flows] : by_leaves) {
    Crossing crossing{ends, {}, 0, flows[0]->purpose == purpose::kUplinkAlone};
    double begin = INFINITY;
    double end = -begin;
    for (const FlowRow* flow : flows) {
      crossing.nodes.insert(crossing.nodes.end(), {place_of(flow->source), place_of(flow->target)});
      crossing.bytes_per_s += static_cast<double>(flow->bytes);
      begin = std::min(begin, flow->start_seconds);
      end = std::max(end, flow->start_seconds + flow->seconds);
    }
    crossing.bytes_per_s /= end - begin;
    crossings_.push_back(std::move(crossing));
  }
}

void Fabric::settle_typical() {
  // Untouched nodes set the standard, where there are some.
  std::vector<std::array<std::vector<double>, 2>> rates(typical_.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const Side& side : sides[node]) {
      if (side.flows > 0) rates[models_[node]].at(nodes[node].changed ? 1 : 0).push_back(side.best);
    }
  }
  for (std::size_t model = 0; model < rates.size(); ++model) {
    auto& [untouched, changed] = rates[model];
    if (untouched.size() < 4) untouched.insert(untouched.end(), changed.begin(), changed.end());
    typical_[model] = base::high_median(untouched);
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
      Uplink& uplink = uplinks[crossing.leaves.at(way)].at(way);
      uplink.best = std::max(uplink.best, std::min(crossing.bytes_per_s, demand));
      uplink.demand = std::max(uplink.demand, demand);
      uplink.flows = std::max(uplink.flows, crossing.nodes.size() / 2);
      uplink.alone += crossing.alone ? 1 : 0;
      uplink.partners.insert(crossing.leaves.at(1 - way));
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
  usual_uplink_share_ = base::high_median(shares);
  usual_uplink_ = base::high_median(rates);
}

bool Fabric::miscabled(std::size_t node) const {
  const Membership& own = memberships[node];
  const auto sound =
      std::ranges::count_if(own.partners, [&](std::size_t partner) { return memberships[partner].cleared(); });
  return !own.cleared() && own.trials >= kRetests && sound >= 2;
}

std::size_t Fabric::loaders_needed(std::size_t leaf) const {
  const double links =
      std::max(uplinks[leaf][kSends].best, uplinks[leaf][kReceives].best) / typical(leaves[leaf][0]);
  return static_cast<std::size_t>(std::fmax(std::ceil(links / 0.75) - 1, 1));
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

double Fabric::share_of_links(std::size_t leaf, std::size_t way) const {
  return uplinks[leaf].at(way).best / (typical(leaves[leaf][0]) * static_cast<double>(leaves[leaf].size()));
}

}  // namespace stallmap::validate
