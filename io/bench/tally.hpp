#pragma once

#include <bit>
#include <chrono>
#include <vector>

#include "base/units.hpp"
#include "io/bench/rows.hpp"

namespace stallmap::bench {

/// One thread's latencies and its progress over time, in a fixed amount of memory.
class Tally {
 public:
  using Clock = std::chrono::steady_clock;

  /// `since_start` is when the transfer ended.
  void add(Clock::duration latency, Clock::duration since_start) {
    const auto nanoseconds = static_cast<std::uint64_t>(std::chrono::nanoseconds(latency).count());
    const auto shift = static_cast<unsigned>(std::bit_width(nanoseconds >> (kFineBits + 1)));
    ++latencies_[(shift << kFineBits) + (nanoseconds >> shift)];
    while (since_start >= interval_end_) next_interval();
    ++timeline_.back();
  }
  void merge(Tally other);

  [[nodiscard]] std::vector<LatencyRow> latencies(int rank) const;
  [[nodiscard]] std::vector<ProgressRow> progress(int iteration, int rank, base::Bytes transfer) const;

 private:
  /// 32 bins in an octave, so that none is over 3% wide.
  static constexpr unsigned kFineBits = 5;
  static constexpr std::size_t kMostIntervals = 128;
  void next_interval();
  void coarsen();

  std::vector<std::int64_t> latencies_ = std::vector<std::int64_t>(64U << kFineBits);
  std::vector<std::int64_t> timeline_{0};
  Clock::duration interval_ = std::chrono::milliseconds(100);
  Clock::duration interval_end_ = interval_;
};

}  // namespace stallmap::bench
