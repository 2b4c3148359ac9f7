#include "import/traces/cover.hpp"

#include <algorithm>

namespace stallmap::import {

Cover::Cover(std::vector<Interval> intervals, double bridge) {
  if (!std::ranges::is_sorted(intervals, {}, &Interval::start))
    std::ranges::sort(intervals, {}, &Interval::start);
  for (const Interval& next : intervals) {
    if (!intervals_.empty() && next.start <= intervals_.back().end + bridge) {
      intervals_.back().end = std::max(intervals_.back().end, next.end);
    } else if (next.end > next.start) {
      intervals_.push_back(next);
    }
  }
  for (double sum = 0; const Interval& own : intervals_) sums_.push_back(sum += own.end - own.start);
}

Cover Cover::operator|(const Cover& other) const {
  std::vector<Interval> both;
  std::ranges::merge(intervals_, other.intervals_, std::back_inserter(both), {}, &Interval::start,
                     &Interval::start);
  return Cover(std::move(both));
}

Cover Cover::operator-(const Cover& other) const {
  std::vector<Interval> left;
  auto hole = other.intervals_.begin();
  for (Interval rest : intervals_) {
    for (; hole != other.intervals_.end() && hole->start < rest.end; ++hole) {
      if (hole->start > rest.start) left.push_back({rest.start, hole->start});
      rest.start = std::max(rest.start, hole->end);
      if (hole->end > rest.end) break;
    }
    if (rest.start < rest.end) left.push_back(rest);
  }
  return Cover(std::move(left));
}

std::size_t Cover::begun(double time) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(intervals_, time, {}, &Interval::start) -
                                  intervals_.begin());
}

double Cover::last_until(double time) const {
  const std::size_t count = begun(time);
  return count == 0 ? -HUGE_VAL : std::min(intervals_[count - 1].end, time);
}

double Cover::before(double time) const {
  const std::size_t count = begun(time);
  return count == 0 ? 0 : sums_[count - 1] - std::max(intervals_[count - 1].end - time, 0.0);
}

}  // namespace stallmap::import
