#pragma once

#include <string>

#include "output/printer.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::output {

/// The summary for people, with the answer first. `results_path` is empty if no file was written.
std::string text_summary(const Printer& printer, const record::RunRecord& record,
                         const record::Diagnosis& diagnosis, const std::string& results_path,
                         bool table_printed = false);

/// The summary's part above the findings.
std::string command_text(const Printer& printer, const record::RunRecord& record,
                         const record::Diagnosis& diagnosis);
/// Its last line: the job's size, device and time.
std::string footer(const record::RunRecord& record, const std::string& results_path);

}  // namespace stallmap::output
