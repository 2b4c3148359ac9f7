#pragma once

#include <deque>
#include <vector>

#include "watch/rows.hpp"

namespace stallmap::watch {

/// One rank's steps: the latest in full, and all of them in windows. Its size does not grow with their number,
/// and the whole job's hardly with its ranks.
class StepLog {
 public:
  StepLog(std::int64_t rank, std::int64_t ranks_in_job);

  /// Numbers must rise, and may leave gaps.
  void add(std::int64_t step, const Costs& costs);
  /// Those that follow the last gap.
  [[nodiscard]] std::vector<StepRow> latest() const { return {latest_.begin(), latest_.end()}; }
  [[nodiscard]] std::vector<WindowRow> windows() const;

 private:
  std::int64_t rank_;
  std::size_t most_steps_;
  std::int64_t most_windows_;
  std::deque<StepRow> latest_;
  std::vector<WindowRow> sums_;
  std::int64_t span_ = 1;
};

}  // namespace stallmap::watch
