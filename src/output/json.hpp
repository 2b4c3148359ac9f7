#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "output/printer.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::output {

/// The summary for scripts, as docs/reference/results.md describes it. `results_path` is empty if no file was
/// written.
std::string json_summary(const Printer& printer, const record::RunRecord& record,
                         const record::Diagnosis& diagnosis, const std::string& results_path);

/// Whether a file that starts like this is such a summary.
bool is_summary(std::string_view start);

Json text_or_null(const std::string& text);
Json attribute(const record::Attributes& attributes, const char* name);
Json host_names(const std::vector<std::string>& hosts);

// The keys of the commands that attribute a job's time.
void add_rate_keys(Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis);
/// With the rates.
void add_verdict_keys(Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis);

}  // namespace stallmap::output
