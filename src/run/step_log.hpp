#pragma once

#include <map>
#include <vector>

#include "run/rows.hpp"
#include "session/probe.hpp"

namespace stallmap::run {

/// One rank's steps. Its memory does not grow with the run: beyond a cap it keeps only sums and a histogram.
class StepLog {
 public:
  /// The cap falls as the job grows, so that rank 0 can hold every rank's rows.
  /// Only steps that have reads are replayed, so others need fewer.
  StepLog(int rank, int ranks, bool replayed = true);

  void add(const record::StepCosts& costs, const std::optional<LoopRow>& more = {});
  [[nodiscard]] record::StepSummaryRow summary() const;
  /// The tables steps, summary and histogram, and loop if it has rows.
  [[nodiscard]] session::Result result() const;

 private:
  std::size_t cap_;
  record::StepSummaryRow sums_;
  std::vector<record::StepRow> rows_;
  std::vector<LoopRow> more_;
  std::map<int, std::int64_t> bins_;
};

}  // namespace stallmap::run
