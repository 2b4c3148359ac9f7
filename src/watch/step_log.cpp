#include "watch/step_log.hpp"

#include <algorithm>

#include "watch/judge/history.hpp"

namespace stallmap::watch {
namespace {

constexpr std::int64_t kStepsInJob = 1 << 16;
constexpr std::int64_t kWindowsInJob = 1 << 15;

}  // namespace

StepLog::StepLog(std::int64_t rank, std::int64_t ranks_in_job)
    : rank_(rank),
      most_steps_(static_cast<std::size_t>(std::clamp<std::int64_t>(kStepsInJob / ranks_in_job, 32, 1024))),
      most_windows_(std::clamp<std::int64_t>(kWindowsInJob / ranks_in_job, 16, 256)) {}

void StepLog::add(std::int64_t step, const Costs& costs) {
  if (!latest_.empty() && latest_.back().step + 1 != step) latest_.clear();
  if (latest_.size() == most_steps_) latest_.pop_front();
  latest_.push_back({costs, rank_, step});

  while (step - kWarmUpSteps >= span_ * most_windows_) {
    span_ *= 2;
    std::vector<WindowRow> wider;
    for (const WindowRow& window : sums_) add_to_windows(wider, span_, window, 1);
    sums_ = std::move(wider);
  }
  add_to_windows(sums_, span_, {costs, rank_, 0, step, 1, 1}, 1);
}

std::vector<WindowRow> StepLog::windows() const {
  return as_means(sums_);
}

}  // namespace stallmap::watch
