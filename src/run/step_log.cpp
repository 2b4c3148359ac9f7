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

void StepLog::add(const record::StepCosts& costs) {
  if (rows_.size() < cap_) {
    rows_.push_back({costs, sums_.rank, sums_.steps});
  } else {
    ++sums_.dropped;
    ++bins_[static_cast<int>(std::floor(kBinsInOctave * std::log2(std::max(costs.step_seconds, 1e-9))))];
  }
  sums_.add(costs, 1);
  ++sums_.steps;
}

record::StepSummaryRow StepLog::summary() const {
  record::StepSummaryRow means{{}, sums_.rank, sums_.steps, sums_.dropped};
  means.add(sums_, sums_.steps > 0 ? 1 / static_cast<double>(sums_.steps) : NAN);
  return means;
}

session::Result StepLog::result() const {
  std::vector<record::HistogramRow> histogram;
  histogram.reserve(bins_.size());
  for (const auto& [bin, steps] : bins_) {
    histogram.push_back(
        {sums_.rank, std::exp2(bin / kBinsInOctave), std::exp2((bin + 1) / kBinsInOctave), steps});
  }
  session::Result result;
  result.tables = {{"steps", record::to_table(rows_)},
                   {"summary", record::to_table(std::vector{summary()})},
                   {"histogram", record::to_table(histogram)}};
  return result;
}

}  // namespace stallmap::run
