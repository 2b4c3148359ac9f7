#pragma once

#include <optional>

#include "record/diagnosis.hpp"
#include "run/rows.hpp"

namespace stallmap::run {

/// What a run's checkpoints took.
struct CheckpointEvidence {
  /// All zero if the run wrote none.
  explicit CheckpointEvidence(const record::RunRecord& record);

  /// The pause that each step has to bear.
  double per_step = 0;
  /// The same, of what the run really paused between its steps.
  double paused_per_step = 0;
  double error_per_step = 0;  ///< of `per_step`
  CheckpointCostRow cost;     ///< without its share
  std::vector<std::string> slow_hosts;
};

/// Adds the table "checkpoint" and the findings. `step_seconds` includes the pause.
void add_checkpoint_results(const record::RunRecord& record, const CheckpointEvidence& evidence,
                            double step_seconds, record::Diagnosis& diagnosis);

}  // namespace stallmap::run
