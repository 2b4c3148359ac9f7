#include "base/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stallmap::base {

double mean(std::span<const double> values) {
  if (values.empty()) return NAN;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double maximum(std::span<const double> values) {
  return values.empty() ? NAN : *std::max_element(values.begin(), values.end());
}

double deviation(std::span<const double> values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += std::pow(value - centre, 2);
  return std::sqrt(squares / static_cast<double>(values.size()));
}

double low_median(std::vector<double> values) {
  return percentile(std::move(values), 0.5);
}

double percentile(std::vector<double> values, double share) {
  if (values.empty()) return NAN;
  const double place = std::ceil(share * static_cast<double>(values.size())) - 1;
  const auto found = values.begin() + static_cast<std::ptrdiff_t>(std::max(place, 0.0));
  std::nth_element(values.begin(), found, values.end());
  return *found;
}

double standard_error(std::span<const double> series) {
  const std::size_t blocks = std::min<std::size_t>(series.size(), 8);
  if (blocks < 2) return NAN;
  const double centre = mean(series);
  double squares = 0;
  for (std::size_t block = 0; block < blocks; ++block) {
    const std::size_t first = block * series.size() / blocks;
    const std::size_t end = (block + 1) * series.size() / blocks;
    squares += std::pow(mean(series.subspan(first, end - first)) - centre, 2);
  }
  return std::sqrt(squares / static_cast<double>(blocks * (blocks - 1)));
}

double high_median(std::vector<double> values) {
  for (double& value : values) value = -value;
  return -low_median(std::move(values));
}

}  // namespace stallmap::base
