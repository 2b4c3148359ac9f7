#pragma once

#include "output/printer.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::workload {

/// What was assumed, ignored or skipped.
void add_workload_findings(const record::RunRecord& record, record::Diagnosis& diagnosis);

/// Those, and where the samples or their prep are not the workload's.
void add_sample_findings(const record::RunRecord& record, record::Diagnosis& diagnosis);

/// Whether the samples that were found have another size than the workload says.
bool samples_are_unlike(const record::RunRecord& record);

inline constexpr const char* kDataProbe = "data";

/// The JSON key "workload".
void add_workload_keys(output::Json& summary, const record::RunRecord& record,
                       const record::Diagnosis& diagnosis);
/// By option: what was taken for it, and why.
std::map<std::string, std::string> assumed_values(const record::Attributes& settings);

}  // namespace stallmap::workload
