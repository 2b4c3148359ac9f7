#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/inventory_rows.hpp"

namespace stallmap::diagnose {

/// A cost, such as the time for a batch, compared between hosts. A host's cost is that of its slowest rank,
/// since a synchronous job waits for that one.
struct HostCosts {
  HostCosts(const std::vector<core::RankRow>& ranks, const std::vector<double>& by_rank);

  /// The host's cost over the typical one.
  [[nodiscard]] double ratio(const std::string& host) const { return by_host.at(host) / typical; }
  [[nodiscard]] std::vector<std::string> above(double least_ratio) const;

  std::map<std::string, double> by_host;
  double typical;
  std::string slowest;
};

}  // namespace stallmap::diagnose
