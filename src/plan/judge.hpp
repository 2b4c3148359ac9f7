#pragma once

#include <optional>
#include <string>

#include "plan/judge/scaling.hpp"

namespace stallmap::plan {

/// The job to be planned, and its limits. A number that was not given is NaN.
struct Requirement {
  double samples = NAN;  ///< in an epoch
  double epochs = 1;
  double margin = 0;  ///< added to the work, as a fraction
  std::optional<std::int64_t> nodes{};
  double deadline_seconds = NAN;
  double price = NAN;  ///< of a GPU-hour
  double budget = NAN;
  double power_cap_w = NAN;
  double node_power_w = NAN;
  double gpu_memory_bytes = NAN;
  double job_gpu_memory_bytes = NAN;

  [[nodiscard]] double work() const { return samples * epochs * (1 + margin); }
};

/// The tables plan, checks, assumptions and runs. Throws a UsageError if the runs are not of one job.
record::Diagnosis plan(const MeasuredRuns& runs, const Requirement& requirement);

std::string plan_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

}  // namespace stallmap::plan
