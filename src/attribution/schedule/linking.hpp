#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "attribution/schedule/exchanges.hpp"
#include "attribution/schedule/schedule.hpp"

namespace stallmap::attribution {

/// One step of one rank.
struct RankStep {
  std::int64_t rank = 0;
  std::span<const ExchangeRow> exchanges{};
  double seconds = 0;
  double compute = 0;
};

/// Each group's ranks, by its name and by any one of those. The parts of a group that was split have one name.
class Groups {
 public:
  void add(const std::string& name, std::vector<int> ranks);
  /// Null if it is not known.
  [[nodiscard]] const std::vector<int>* find(const std::string& name, std::int64_t rank) const;

 private:
  std::multimap<std::string, std::vector<int>> all_;
};

/// Matches the calls of the ranks, which are in rising order, and finds what each wait was for. None if they do
/// not match. A wait for a rank that is not among them counts as a transfer.
std::optional<ScheduledStep> link_step(const std::vector<RankStep>& ranks, const Groups& groups);

}  // namespace stallmap::attribution
