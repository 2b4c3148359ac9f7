#include "watch/judge/history.hpp"

namespace stallmap::watch {

void add_to_windows(std::vector<WindowRow>& sums, std::int64_t span, const WindowRow& window, double weight) {
  const bool warms_up = window.first_step < kWarmUpSteps;
  const std::int64_t first = warms_up ? 0 : window.first_step - (window.first_step - kWarmUpSteps) % span;
  if (sums.empty() || sums.back().first_step != first)
    sums.push_back({{}, window.rank, 0, first, warms_up ? kWarmUpSteps : span, 0});
  sums.back().add(window, weight);
  sums.back().steps += window.steps;
}

std::vector<WindowRow> as_means(std::vector<WindowRow> sums) {
  for (WindowRow& window : sums) {
    for (const Costs::Column& column : Costs::columns())
      window.*column.member /= static_cast<double>(window.steps);
  }
  return sums;
}

Costs sum_of(const std::vector<WindowRow>& windows) {
  Costs sum;
  for (const WindowRow& window : windows) sum.add(window, static_cast<double>(window.steps));
  return sum;
}

History::History(const std::vector<WindowRow>& windows) {
  std::int64_t span = 1;
  for (const WindowRow& window : windows)
    span = std::max(span, window.first_step < kWarmUpSteps ? 1 : window.span);
  for (const WindowRow& window : windows) {
    if (window.steps <= 0) continue;
    if (window.first_step < kWarmUpSteps) {
      warm_up[window.rank] = window;
    } else {
      add_to_windows(ranks[window.rank], span, window, static_cast<double>(window.steps));
    }
  }
  for (auto& entry : ranks) entry.second = as_means(std::move(entry.second));
}

std::vector<WindowRow> History::of_job() const {
  std::map<std::int64_t, WindowRow> sums;
  std::map<std::int64_t, std::int64_t> most_steps;
  const auto add = [&](const WindowRow& window) {
    WindowRow& sum =
        sums.try_emplace(window.first_step, WindowRow{{}, -1, 0, window.first_step, window.span, 0})
            .first->second;
    sum.add(window, static_cast<double>(window.steps));
    sum.steps += window.steps;
    most_steps[window.first_step] = std::max(most_steps[window.first_step], window.steps);
  };
  for (const auto& entry : warm_up) add(entry.second);
  for (const auto& entry : ranks) std::ranges::for_each(entry.second, add);
  std::vector<WindowRow> windows;
  windows.reserve(sums.size());
  for (const auto& entry : sums) windows.push_back(entry.second);
  windows = as_means(std::move(windows));
  for (WindowRow& window : windows) window.steps = most_steps[window.first_step];
  return windows;
}

}  // namespace stallmap::watch
