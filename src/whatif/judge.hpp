#pragma once

#include <string>

#include "record/diagnosis.hpp"
#include "run/run.hpp"

namespace stallmap::whatif {

/// The run's diagnosis, with a what-if for each change, one for all of them together, and the table "least".
/// With no change it doubles each resource. Throws a UsageError if the run cannot support that.
record::Diagnosis explore(const record::RunRecord& record, record::Diagnosis diagnosis,
                          const run::Scenario& scenario);

std::string what_if_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

}  // namespace stallmap::whatif
