#pragma once

#include <string>

#include "core/diagnosis.hpp"

namespace stallmap::report {

/// The summary for people, with the answer first. `results_path` is empty if no file was written.
std::string text_summary(const core::RunRecord& record, const core::Diagnosis& diagnosis,
                         const std::string& results_path);

/// Each gives the part above the findings, for one command.
std::string peer_text(const core::RunRecord& record, const core::Diagnosis& diagnosis);
std::string run_text(const core::RunRecord& record, const core::Diagnosis& diagnosis);
std::string what_if_text(const core::RunRecord& record, const core::Diagnosis& diagnosis);
std::string gpu_text(const core::RunRecord& record, const core::Diagnosis& diagnosis);

}  // namespace stallmap::report
