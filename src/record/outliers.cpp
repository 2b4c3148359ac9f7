#include "record/outliers.hpp"

#include <algorithm>
#include <set>

#include "base/statistics.hpp"

namespace stallmap::record {

double typical_of(Measure measure, std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return measure == Measure::rate ? base::high_median(std::move(values)) : base::low_median(std::move(values));
}

Standing standing_against(Measure measure, double value, double typical) {
  return {.value = value,
          .typical = typical,
          .ratio = measure == Measure::rate ? value / typical : typical / value};
}

LikeParts<std::string> like_hosts(Measure measure, const std::vector<RankRow>& ranks,
                                  const std::vector<double>& by_rank) {
  std::vector<LikeParts<std::string>::Reading> readings;
  readings.reserve(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank)
    readings.push_back({.id = ranks[rank].host, .value = by_rank.at(rank)});
  return {measure, readings};
}

std::vector<int> slow_ranks(Measure measure, const std::vector<RankRow>& ranks,
                            const std::vector<double>& by_rank, const std::vector<std::string>& slow_hosts,
                            double line) {
  const double typical = like_hosts(measure, ranks, by_rank).typical();
  const std::set<std::string> hosts(slow_hosts.begin(), slow_hosts.end());
  std::vector<int> slow;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (hosts.contains(ranks[rank].host) && standing_against(measure, by_rank[rank], typical).below(line))
      slow.push_back(static_cast<int>(rank));
  }
  return slow;
}

}  // namespace stallmap::record
