#pragma once

#include <string>
#include <string_view>

#include "core/diagnosis.hpp"

namespace stallmap::report {

/// The summary for scripts, as docs/json.md describes it. `results_path` is empty if no file was written.
std::string json_summary(const core::RunRecord& record, const core::Diagnosis& diagnosis,
                         const std::string& results_path);

/// Whether a file that starts like this is such a summary.
bool is_summary(std::string_view start);

}  // namespace stallmap::report
