#pragma once

#include <map>
#include <string>
#include <vector>

#include "record/inventory_rows.hpp"

namespace stallmap::record {

/// A cost, such as the time for a batch, compared between hosts. A host's cost is that of its slowest rank,
/// since a synchronous job waits for that one.
struct HostCosts {
  HostCosts(const std::vector<RankRow>& ranks, const std::vector<double>& by_rank);

  /// The host's cost over the typical one.
  [[nodiscard]] double ratio(const std::string& host) const { return by_host.at(host) / typical; }
  [[nodiscard]] std::vector<std::string> above(double least_ratio) const;

  std::map<std::string, double> by_host;
  double typical;
  std::string slowest;
};

/// A host is slow where its work takes this many times as long as the median host's.
inline constexpr double kSlowHost = 1.25;

}  // namespace stallmap::record
