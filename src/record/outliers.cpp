#include "record/outliers.hpp"

#include <algorithm>

#include "base/statistics.hpp"

namespace stallmap::record {

HostCosts::HostCosts(const std::vector<RankRow>& ranks, const std::vector<double>& by_rank) {
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    double& cost = by_host[ranks[rank].host];
    cost = std::max(cost, by_rank.at(rank));
  }
  std::vector<double> costs;
  for (const auto& [host, cost] : by_host) {
    costs.push_back(cost);
    if (slowest.empty() || cost > by_host.at(slowest)) slowest = host;
  }
  typical = base::low_median(costs);
}

std::vector<std::string> HostCosts::above(double least_ratio) const {
  std::vector<std::string> hosts;
  for (const auto& [host, cost] : by_host) {
    if (cost > least_ratio * typical) hosts.push_back(host);
  }
  return hosts;
}

}  // namespace stallmap::record
