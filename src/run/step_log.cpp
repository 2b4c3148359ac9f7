#include "run/step_log.hpp"

#include <algorithm>

namespace stallmap::run {
namespace {

constexpr double kBinsInOctave = 8;

}  // namespace

StepLog::StepLog(int rank, int ranks, bool replayed)
    : cap_(static_cast<std::size_t>(replayed ? std::clamp(1'000'000 / ranks, 64, 10'000)
                                             : std::clamp(100'000 / ranks, 2, 10'000))) {
  sums_.rank = rank;
  rows_.reserve(cap_);
}

void StepLog::add(const record::StepCosts& costs, const std::optional<LoopRow>& more) {
  if (rows_.size() < cap_) {
    record::StepRow& row = rows_.emplace_back();
    static_cast<record::StepCosts&>(row) = costs;
    row.rank = sums_.rank;
    row.step = sums_.steps;
    if (more) {
      more_.emplace_back(*more).rank = row.rank;
      more_.back().step = row.step;
    }
  } else {
    ++sums_.dropped;
    ++bins_[static_cast<int>(std::floor(kBinsInOctave * std::log2(std::max(costs.step_seconds, 1e-9))))];
  }
  sums_.add(costs, 1);
  ++sums_.steps;
}

record::StepSummaryRow StepLog::summary() const {
  record::StepSummaryRow means;
  means.rank = sums_.rank;
  means.steps = sums_.steps;
  means.dropped = sums_.dropped;
  means.add(sums_, sums_.steps > 0 ? 1 / static_cast<double>(sums_.steps) : NAN);
  return means;
}

session::Result StepLog::result() const {
  std::vector<record::HistogramRow> histogram;
  histogram.reserve(bins_.size());
  for (const auto& [bin, steps] : bins_) {
    histogram.push_back({.rank = sums_.rank,
                         .from_seconds = std::exp2(bin / kBinsInOctave),
                         .to_seconds = std::exp2((bin + 1) / kBinsInOctave),
                         .steps = steps});
  }
  session::Result result;
  result.tables = {{"steps", record::to_table(rows_)},
                   {"summary", record::to_table(std::vector{summary()})},
                   {"histogram", record::to_table(histogram)}};
  if (!more_.empty()) result.tables["loop"] = record::to_table(more_);
  return result;
}

}  // namespace stallmap::run
