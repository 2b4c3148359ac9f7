#pragma once

#include <functional>
#include <span>
#include <vector>

namespace stallmap::base {

// Each returns NaN for an empty input.

double mean(std::span<const double> values);
double maximum(std::span<const double> values);

/// The standard deviation, dividing by the count as IOR and mdtest do.
double deviation(std::span<const double> values);

/// The median, or the lower of the two middle values, so that it is a value that was measured. To compare
/// parts with each other, see record/outliers.hpp.
double low_median(std::vector<double> values);

/// The same, with the higher of the two.
double high_median(std::vector<double> values);

/// The least value that `share` of the values do not exceed.
double percentile(std::vector<double> values, double share);

/// The standard error of the mean of a time series. It is taken over the means of up to eight consecutive
/// blocks, because neighbouring steps share queues and so are not independent. NaN for a single value.
double standard_error(std::span<const double> series);

/// get(row) for each row.
template <class Rows, class Get>
std::vector<double> each(const Rows& rows, const Get& get) {
  std::vector<double> values;
  values.reserve(rows.size());
  for (const auto& row : rows) values.push_back(std::invoke(get, row));
  return values;
}

}  // namespace stallmap::base
