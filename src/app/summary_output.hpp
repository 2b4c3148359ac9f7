#pragma once

#include <optional>
#include <string>

#include "app/command.hpp"
#include "core/diagnosis.hpp"
#include "core/output_file.hpp"

namespace stallmap::app {

/// Throws if standard output cannot take the text, unless its reader has merely had enough.
void print_out(const std::string& text);
void print_error(const std::string& message);

/// A record that contradicts itself is bad input: the file at `path` is damaged.
core::Diagnosis unless_damaged(const std::string& path, const std::function<core::Diagnosis()>& diagnose);

/// --json and --force.
std::vector<Option> summary_options();
bool json_takes_stdout(const formats::Settings& settings);

/// Where the summary goes: text on standard output, and JSON where --json says.
class SummaryOutput {
 public:
  SummaryOutput() = default;
  /// Throws a UsageError if the JSON could not be written. Without --force it replaces only an earlier summary,
  /// and with it still never the results file.
  SummaryOutput(const formats::Settings& settings, const std::string& results_path);

  void write(const core::RunRecord& record, const core::Diagnosis& diagnosis, const std::string& results_path);

  /// Prints part of the table that a command shows while it measures. write() then leaves that table out.
  void print_early(const std::string& lines);

 private:
  bool table_printed_ = false;
  std::string json_path_;
  std::optional<core::OutputFile> json_file_;
};

}  // namespace stallmap::app
