#pragma once

#include <string>

#include "output/printer.hpp"
#include "record/diagnosis.hpp"
#include "record/figures.hpp"

// A run in other programs' formats.
namespace stallmap::output {

/// RFC 4180, with a header. What was not measured is empty, and no text can become a formula.
std::string csv(const record::Table& table);

/// For a ticket. No text from the file can become markup.
std::string markdown(const Printer& printer, const record::RunRecord& record,
                     const record::Diagnosis& diagnosis, const std::string& results_path);

/// The text format that node_exporter and the Pushgateway read. `tables` are all those of the diagnosis.
std::string prometheus(const record::RunRecord& record, const std::map<std::string, record::Table>& tables,
                       const record::Figures& figures);
/// How such a file begins.
inline constexpr std::string_view kPrometheusStart = "# HELP stallmap_run_info ";

/// The pipeline's steps as Chrome trace events. Throws a UsageError if the record has none.
std::string chrome_trace(const record::RunRecord& record);

}  // namespace stallmap::output
