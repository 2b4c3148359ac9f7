#pragma once

#include "session/feature.hpp"
#include "workload/imported.hpp"

namespace stallmap::watch {

session::Feature feature();

/// A watched job as the options of `run`, with `diagnosis` that of its record. Its checkpoints are pauses,
/// unless they are to be written. Throws a UsageError that names `path` if the steps do not show what it does.
workload::ImportedWorkload workload_of(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                                       const std::string& path, bool writes_checkpoints);

}  // namespace stallmap::watch
