#pragma once

#include "attribution/timeline.hpp"
#include "record/diagnosis.hpp"
#include "run/rows.hpp"

namespace stallmap::run {

/// What a run's checkpoints took.
struct CheckpointEvidence : attribution::Checkpoints {
  /// All zero if the run wrote none.
  explicit CheckpointEvidence(const record::RunRecord& record);

  CheckpointCostRow cost;  ///< without its share
};

/// Adds the table "checkpoint" and the findings. `step_seconds` includes the pause.
void add_checkpoint_results(const record::RunRecord& record, const CheckpointEvidence& evidence,
                            double step_seconds, record::Diagnosis& diagnosis);

}  // namespace stallmap::run
