#pragma once

#include <cstdint>
#include <vector>

#include "record/table.hpp"

namespace stallmap::record {

/// The share of a step that precedes the backward pass, during which no gradient is ready.
inline constexpr double kForwardShare = 1.0 / 3;

/// The share of a step's compute that is done when gradient bucket `bucket` of `buckets` is ready.
constexpr double bucket_ready_share(std::size_t bucket, std::size_t buckets) {
  return kForwardShare + (1 - kForwardShare) * static_cast<double>(bucket + 1) / static_cast<double>(buckets);
}

/// Where one step's time went, and what its batch cost to make. Stages that a probe leaves out cost 0.
struct StepCosts : ByName {
  double step_seconds = 0;
  double data_wait_seconds = 0;
  double copy_wait_seconds = 0;
  double compute_seconds = 0;
  double reduce_wait_seconds = 0;
  double copy_seconds = 0;
  double main_cpu_seconds = 0;
  double batch_bytes = 0;
  double fetch_seconds = 0;
  double fetch_cpu_seconds = 0;
  double prep_seconds = 0;
  double prep_cpu_seconds = 0;
  double starved_seconds = 0;

  /// this += weight x other
  void add(const StepCosts& other, double weight);
};

struct StepRow : StepCosts {
  std::int64_t rank = 0;
  std::int64_t step = 0;

  static constexpr const char* kDescription =
      "Each rank's steps after the warm-up: up to 10,000, and fewer in large jobs";
  static std::vector<Field<StepRow>> fields();
};

struct StepSummaryRow : StepCosts {
  std::int64_t rank = 0;
  std::int64_t steps = 0;
  std::int64_t dropped = 0;

  static constexpr const char* kDescription = "Each rank's means over all its steps after the warm-up";
  static std::vector<Field<StepSummaryRow>> fields();
};

struct HistogramRow : ByName {
  std::int64_t rank = 0;
  double from_seconds = 0;
  double to_seconds = 0;
  std::int64_t steps = 0;

  static constexpr const char* kDescription =
      "A histogram of the lengths of the steps that the table steps has no room for";
  static std::vector<Field<HistogramRow>> fields();
};

/// The probe whose table "steps" holds the job's own steps.
inline constexpr const char* kStepsProbe = "pipeline";

}  // namespace stallmap::record
