#include <fmt/format.h>

#include <algorithm>

#include "base/statistics.hpp"
#include "run/judge/findings.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {
namespace {

namespace threshold = run_threshold;

/// For each host and partner, the time for a byte in their best exchange. An exchange ends with its last rank.
std::map<std::string, std::map<std::string, double>> pair_costs(const RunEvidence& evidence) {
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::pair<double, double>> exchanges;
  for (const LinkRow& row : evidence.links) {
    const auto [one, other] = std::minmax(evidence.ranks.at(static_cast<std::size_t>(row.rank)).host,
                                          evidence.ranks.at(static_cast<std::size_t>(row.partner)).host);
    auto& [seconds, bytes] = exchanges[{one, other, row.repeat}];
    seconds = std::max(seconds, row.seconds);
    bytes += static_cast<double>(row.bytes) / 2;
  }
  std::map<std::string, std::map<std::string, double>> costs;
  for (const auto& [key, exchange] : exchanges) {
    const auto& [one, other, repeat] = key;
    double& cost = costs[one].try_emplace(other, INFINITY).first->second;
    costs[other][one] = cost = std::min(cost, exchange.first / exchange.second);
  }
  return costs;
}

double total_rate(const std::vector<data::FetchRow>& rows) {
  double rate = 0;
  for (const data::FetchRow& row : rows) rate += static_cast<double>(row.bytes) / row.seconds;
  return rate;
}

}  // namespace

std::map<std::string, double> slow_links(const RunEvidence& evidence) {
  const auto costs = pair_costs(evidence);
  if (costs.size() < 3 || !evidence.network) return {};
  std::map<std::string, double> best;
  std::vector<double> all;
  for (const auto& [host, partners] : costs) {
    best[host] = INFINITY;
    for (const auto& entry : partners) best[host] = std::min(best[host], entry.second);
    all.push_back(best[host]);
  }
  const auto ranks = static_cast<double>(evidence.ranks.size());
  const double in_ring =
      evidence.network->step_seconds /
      (2 * (ranks - 1) / ranks * record::number_of(evidence.record->settings, "gradient_bytes"));
  const double typical = base::low_median(all);
  std::map<std::string, double> slow;
  for (const auto& [host, partners] : costs) {
    const double own = best[host];
    const bool partner_is_sound = std::any_of(partners.begin(), partners.end(), [&](const auto& entry) {
      return own > threshold::kSlowHost * best[entry.first];
    });
    // A link that is slower than its peers, yet much faster than the all-reduce, is not what holds that back.
    // A list of collectives has no such rate.
    if (own > threshold::kSlowHost * typical && partner_is_sound && !(own <= in_ring / 3))
      slow[host] = typical / own;
  }
  return slow;
}

void add_network_findings(const RunEvidence& evidence, std::vector<record::Finding>& findings) {
  for (const auto& [host, ratio] : slow_links(evidence)) {
    findings.push_back({"slow_link",
                        record::Severity::warn,
                        fmt::format("With every partner, {} reaches at most {:.2f} of the median node's link "
                                    "rate. Other jobs' traffic could explain it.",
                                    host, ratio),
                        {host}});
  }
  if (!evidence.fetch_network || evidence.reads_beside_network.empty()) return;
  // Where reads are short of CPU, that is what the two compete for.
  for (std::size_t rank = 0; rank < evidence.ranks.size(); ++rank) {
    const data::FetchRow& reads = evidence.reads_beside_network[rank];
    const double cpus = (reads.cpu_seconds + std::fmax(reads.cpu_wait_seconds, 0)) / reads.seconds;
    if (cpus > 0.5 * evidence.ranks[rank].cpu_allowance || evidence.fetch_is_cpu_bound(rank)) return;
  }
  const double reads = std::min(total_rate(evidence.reads_beside_network) / total_rate(evidence.fetch), 1.0);
  const double reduce =
      std::min(evidence.network.value().step_seconds / evidence.fetch_network->step_seconds, 1.0);
  if (2 - reads - reduce < threshold::kInterference) return;
  findings.push_back(
      {"interference", record::Severity::warn,
       fmt::format(
           "Reads and the all-reduce seem to share a link: together they keep {} and {} of their rates alone. "
           "A faster link would speed up both; or give storage a network of its own.",
           base::format_percent(reads), base::format_percent(reduce))});
}

}  // namespace stallmap::run
