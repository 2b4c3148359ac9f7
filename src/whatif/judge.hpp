#pragma once

#include <string>

#include "attribution/explorer.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::whatif {

/// The record's diagnosis, with a what-if for each change, one for all of them together, and the table "least".
/// With no change it doubles each resource. Throws a UsageError if the evidence cannot support that.
record::Diagnosis explore(const record::RunRecord& record, record::Diagnosis diagnosis,
                          std::optional<attribution::Evidence> evidence, const attribution::Scenario& scenario);

std::string what_if_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

}  // namespace stallmap::whatif
