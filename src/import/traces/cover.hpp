#pragma once

#include <cmath>
#include <vector>

#include "import/traces/events.hpp"

namespace stallmap::import {

/// The time that some intervals cover.
class Cover {
 public:
  Cover() = default;
  /// Gaps shorter than `bridge` are covered too.
  explicit Cover(std::vector<Interval> intervals, double bridge = 0);

  [[nodiscard]] Cover operator|(const Cover& other) const;
  [[nodiscard]] Cover operator-(const Cover& other) const;
  [[nodiscard]] Cover operator&(const Cover& other) const { return *this - (*this - other); }

  [[nodiscard]] const std::vector<Interval>& intervals() const { return intervals_; }
  [[nodiscard]] double seconds(const Interval& within = {-HUGE_VAL, HUGE_VAL}) const {
    return 1e-6 * (before(within.end) - before(within.start));
  }
  /// The latest covered moment up to `time`; minus infinity if there is none.
  [[nodiscard]] double last_until(double time) const;

 private:
  /// How many intervals have begun by then.
  [[nodiscard]] std::size_t begun(double time) const;
  [[nodiscard]] double before(double time) const;

  std::vector<Interval> intervals_;
  std::vector<double> sums_;  ///< up to the end of each
};

}  // namespace stallmap::import
