#pragma once

#include "core/inventory_rows.hpp"
#include "core/io_rows.hpp"
#include "core/record.hpp"

namespace stallmap::diagnose {

/// A transfer that uses this share of its CPU says only "at least" of the storage.
inline constexpr double kCpuBoundShare = 0.85;

/// What the finished repetitions of one phase of `io` come to. All is empty if there were none.
struct AccessRates {
  /// `access` names the probe.
  AccessRates(const core::RunRecord& record, const std::string& access);

  std::vector<core::PhaseRow> ranks;
  std::vector<core::AccessRow> repetitions;
  std::vector<core::NodeRateRow> nodes;
  std::vector<core::RateOverTimeRow> over_time;
  core::AccessSummaryRow summary;
};

}  // namespace stallmap::diagnose
