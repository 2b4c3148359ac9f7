#include "io/bench/tally.hpp"

#include <algorithm>

namespace stallmap::bench {

void Tally::next_interval() {
  if (timeline_.size() == kMostIntervals) coarsen();
  timeline_.push_back(0);
  interval_end_ = interval_ * std::ssize(timeline_);
}

void Tally::coarsen() {
  std::vector<std::int64_t> coarse(base::divide_up(timeline_.size(), 2));
  for (std::size_t at = 0; at < timeline_.size(); ++at) coarse[at / 2] += timeline_[at];
  timeline_ = std::move(coarse);
  interval_ *= 2;
  interval_end_ = interval_ * std::ssize(timeline_);
}

void Tally::merge(Tally other) {
  while (interval_ < other.interval_) coarsen();
  while (other.interval_ < interval_) other.coarsen();
  timeline_.resize(std::max(timeline_.size(), other.timeline_.size()));
  interval_end_ = interval_ * std::ssize(timeline_);
  std::transform(other.timeline_.begin(), other.timeline_.end(), timeline_.begin(), timeline_.begin(),
                 std::plus<>());
  std::transform(other.latencies_.begin(), other.latencies_.end(), latencies_.begin(), latencies_.begin(),
                 std::plus<>());
}

std::vector<LatencyRow> Tally::latencies(int rank) const {
  const auto edge = [](std::size_t bin) {
    const std::size_t shift = std::max<std::size_t>(bin >> kFineBits, 1) - 1;
    return std::ldexp(static_cast<double>(bin - (shift << kFineBits)), static_cast<int>(shift)) / 1e9;
  };
  std::vector<LatencyRow> rows;
  for (std::size_t bin = 0; bin < latencies_.size(); ++bin) {
    if (latencies_[bin] > 0)
      rows.push_back({.rank = rank,
                      .from_seconds = edge(bin),
                      .to_seconds = edge(bin + 1),
                      .operations = latencies_[bin]});
  }
  return rows;
}

std::vector<ProgressRow> Tally::progress(int iteration, int rank, base::Bytes transfer) const {
  const double interval = base::Seconds(interval_).count();
  std::vector<ProgressRow> rows;
  for (const std::int64_t transfers : timeline_) {
    const auto place = static_cast<double>(rows.size());
    rows.push_back({.iteration = iteration,
                    .rank = rank,
                    .from_seconds = place * interval,
                    .to_seconds = (place + 1) * interval,
                    .bytes = transfers * static_cast<std::int64_t>(transfer)});
  }
  return rows;
}

}  // namespace stallmap::bench
