#pragma once

#include "io/bench/rows.hpp"
#include "record/inventory_rows.hpp"
#include "record/record.hpp"

namespace stallmap::bench {

/// What the finished repetitions of one phase of `io` come to. All is empty if there were none.
struct AccessRates {
  /// `access` names the probe.
  AccessRates(const record::RunRecord& record, const std::string& access);

  std::vector<PhaseRow> ranks;
  std::vector<AccessRow> repetitions;
  std::vector<NodeRateRow> nodes;
  std::vector<RateOverTimeRow> over_time;
  AccessSummaryRow summary;
};

}  // namespace stallmap::bench
