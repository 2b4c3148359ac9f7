#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "watch/rows.hpp"

// Windows of steps. Those of one span begin at the same steps on every rank.
namespace stallmap::watch {

/// Adds `weight` times a window's costs to the last of `sums`, or to a new one, of that span.
void add_to_windows(std::vector<WindowRow>& sums, std::int64_t span, const WindowRow& window, double weight);
std::vector<WindowRow> as_means(std::vector<WindowRow> sums);

/// Over all the steps of these windows of means.
Costs sum_of(const std::vector<WindowRow>& windows);

/// Every rank's windows, widened to the same span.
struct History {
  explicit History(const std::vector<WindowRow>& windows);

  /// By rank; after the warm-up.
  std::map<std::int64_t, std::vector<WindowRow>> ranks;
  std::map<std::int64_t, WindowRow> warm_up;

  /// The mean of all ranks, with the warm-up first.
  [[nodiscard]] std::vector<WindowRow> of_job() const;
  /// Over the steps after the warm-up, the sum of what `cost` was at the rank where it was greatest.
  template <class Cost>
  [[nodiscard]] double total(const Cost& cost) const {
    std::map<std::int64_t, double> most;
    for (const auto& entry : ranks) {
      for (const WindowRow& window : entry.second) {
        double& seconds = most[window.first_step];
        seconds = std::max(seconds, std::invoke(cost, window) * static_cast<double>(window.steps));
      }
    }
    double sum = 0;
    for (const auto& entry : most) sum += entry.second;
    return sum;
  }
  [[nodiscard]] double steps() const {
    return total([](const WindowRow&) { return 1.0; });
  }
};

}  // namespace stallmap::watch
