#include "collectives/links/judge/transfers.hpp"

#include <algorithm>
#include <set>

#include "base/host_pairs.hpp"
#include "collectives/links/judge/faults.hpp"

namespace stallmap::links {

std::vector<PairRateRow> pair_rates(const std::vector<TransferRow>& transfers, const std::string& memory,
                                    std::int64_t rail) {
  base::HostPairs places;
  std::vector<PairRateRow> pairs;
  for (const TransferRow& row : transfers) {
    const auto bytes = static_cast<double>(row.bytes);
    const PairRateRow pair{.source = row.source,
                           .target = row.target,
                           .memory = memory,
                           .rail = rail,
                           .bytes_per_s = bytes / row.median_seconds,
                           .best_bytes_per_s = bytes / row.least_seconds,
                           .latency_seconds = row.latency_seconds,
                           .latency_p99_seconds = row.latency_p99_seconds};
    const std::size_t place = places.number(row.source, row.target);
    if (place == pairs.size()) pairs.push_back(pair);
    if (pair.bytes_per_s > pairs[place].bytes_per_s) pairs[place] = pair;
  }
  return pairs;
}

Fabric fabric_of(const std::vector<TransferRow>& transfers, const std::map<std::string, std::string>& nics,
                 bool by_verbs) {
  std::set<std::string> hosts;
  for (const TransferRow& row : transfers) {
    hosts.insert(row.source);
    hosts.insert(row.target);
  }
  std::vector<FabricNode> nodes;
  nodes.reserve(hosts.size());
  for (const std::string& host : hosts)
    nodes.push_back({.host = host, .nic = nics.contains(host) ? nics.at(host) : ""});
  Fabric fabric(std::move(nodes), {});
  fabric.by_verbs = by_verbs;
  for (const bool alone : {false, true}) {
    // Retests must not raise the standard for the hosts that had none.
    const bool sets_standard = fabric.pairs().empty();
    for (const TransferRow& row : transfers) {
      if ((row.alone == 1) != alone) continue;
      const auto bytes = static_cast<double>(row.bytes);
      fabric.add(Timing{.source = fabric.place_of(row.source),
                        .target = fabric.place_of(row.target),
                        .bytes_per_s = bytes / row.median_seconds,
                        .transfers = kTransfersInRow,
                        .peak_bytes_per_s = bytes / row.least_seconds,
                        .alone = alone});
      fabric.add_latency(fabric.place_of(row.source), fabric.place_of(row.target), row.least_latency_seconds,
                         alone ? kTransfersInRow : 0);
    }
    if (sets_standard) fabric.settle();
  }
  return fabric;
}

LinkRateRow link_rate(const Fabric& fabric, std::size_t node, std::size_t way, std::int64_t rail) {
  const Fabric::Side& side = fabric.sides[node].at(way);
  return {.host = fabric.nodes[node].host,
          .memory = fabric.memory,
          .rail = rail,
          .nic = fabric.nodes[node].nic,
          .direction = way == kSends ? link_word::kSend : link_word::kReceive,
          .partners = std::ssize(side.partners),
          .bytes_per_s = side.best,
          .of_typical = fabric.ratio(node, way)};
}

std::vector<LinkRateRow> link_rates(const Fabric& fabric, std::int64_t rail) {
  std::vector<LinkRateRow> rows;
  for (const std::size_t way : {kSends, kReceives}) {
    for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
      if (fabric.sides[node].at(way).flows > 0) rows.push_back(link_rate(fabric, node, way, rail));
    }
  }
  return rows;
}

std::vector<std::pair<std::string, std::string>> plan_retests(const std::vector<TransferRow>& transfers,
                                                              bool by_verbs) {
  const std::vector<PairRateRow> pairs = pair_rates(transfers, "", 0);
  const Fabric fabric = fabric_of(transfers, {}, by_verbs);
  std::map<std::string, std::pair<double, std::string>> suspects;  // with the rate to the partner
  for (const record::Finding& finding : locate_faults(fabric)) {
    if (finding.kind == "slow_link" || finding.kind == "high_latency") suspects[finding.hosts.front()];
  }
  for (const PairRateRow& pair : pairs) {
    const auto suspect = suspects.find(pair.source);
    if (suspect == suspects.end()) continue;
    // Another suspect will do only for want of a better.
    suspect->second = std::max(suspect->second,
                               {pair.bytes_per_s * (suspects.contains(pair.target) ? 1e-6 : 1), pair.target});
  }
  std::vector<LinkRateRow> links = link_rates(fabric, 0);
  std::stable_sort(links.begin(), links.end(),
                   [](const auto& one, const auto& other) { return one.of_typical < other.of_typical; });
  std::vector<std::pair<std::string, std::string>> plan;
  for (const LinkRateRow& link : links) {
    if (const auto suspect = suspects.extract(link.host); suspect && !suspect.mapped().second.empty())
      plan.emplace_back(link.host, suspect.mapped().second);
  }
  return plan;
}

}  // namespace stallmap::links
