#pragma once

#include "attribution/schedule/exchanges.hpp"
#include "session/feature.hpp"
#include "watch/rows.hpp"
#include "workload/imported.hpp"

namespace stallmap::watch {

session::Feature feature();
void add_reference(record::Reference& reference);

/// A few steps of a job that a profiler has seen. They are numbered from kWarmUpSteps.
struct SampledJob {
  std::int64_t ranks = 1;
  std::string gpu_name{};
  std::vector<TrainerRow> trainers{};
  std::vector<StepRow> steps{};  ///< by rank
  std::vector<GroupRow> groups{};
  std::vector<CallRow> calls{};
  std::vector<attribution::ExchangeRow> exchanges{};
};

/// One that this feature's judge and printer take.
record::RunRecord record_of(SampledJob job);

/// A watched job as the options of `run`, with `diagnosis` that of its record. Its checkpoints are pauses,
/// unless they are to be written. Throws a UsageError that names `path` if the steps do not show what it does.
workload::ImportedWorkload workload_of(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                                       const std::string& path, bool writes_checkpoints);

}  // namespace stallmap::watch
