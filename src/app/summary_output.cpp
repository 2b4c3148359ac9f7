#include "app/summary_output.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "core/files.hpp"
#include "core/text.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace stallmap::app {
namespace {

void print_to_stderr(const std::string& text) {
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

bool is_stream(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_character_file(path, error) || std::filesystem::is_fifo(path, error);
}

void write_stream(const std::string& path, const std::string& text) {
  const core::FileDescriptor stream(path, O_WRONLY);
  if (const int error = stream.valid() ? stream.write_all(text) : stream.error(); error != 0) {
    throw core::MeasurementError(fmt::format("cannot write {}: {}", path, core::errno_text(error)));
  }
}

}  // namespace

void print_out(const std::string& text) {
  if ((std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) && errno != EPIPE) {
    throw core::MeasurementError("cannot write to standard output: " + core::errno_text(errno));
  }
}

void print_error(const std::string& message) {
  print_to_stderr("stallmap: error: " + core::printable(core::trim(message)) + "\n");
}

core::Diagnosis unless_damaged(const std::string& path, const std::function<core::Diagnosis()>& diagnose) {
  try {
    return diagnose();
  } catch (const core::Error&) {
    throw;
  } catch (const std::exception& error) {
    throw core::UsageError(path + " is damaged: " + error.what());
  }
}

bool json_takes_stdout(const formats::Settings& settings) {
  return settings.text("json") == "-" || settings.text("json") == "/dev/stdout";
}

std::vector<Option> summary_options() {
  return {{"json", "FILE", "Also write the summary as JSON. With -, it goes to standard output, alone"},
          {"force", "", "Replace files that exist"}};
}

SummaryOutput::SummaryOutput(const formats::Settings& settings, const std::string& results_path)
    : json_path_(settings.text("json").value_or("")) {
  if (json_takes_stdout(settings)) json_path_ = "-";
  if (json_path_.empty() || json_path_ == "-" || is_stream(json_path_)) return;
  if (!results_path.empty() && core::same_file(json_path_, results_path)) {
    throw core::UsageError(fmt::format("--json {} is the results file; give it another name", json_path_));
  }
  const std::optional<std::string> start = core::read_start(json_path_, 64);
  const bool replaceable =
      settings.flag("force").value_or(false) || (start && (start->empty() || report::is_summary(*start)));
  using IfItExists = core::OutputFile::IfItExists;
  json_file_.emplace(json_path_, replaceable ? IfItExists::replace : IfItExists::refuse, "--json");
}

void SummaryOutput::print_early(const std::string& lines) {
  table_printed_ = true;
  json_path_ == "-" ? print_to_stderr(lines) : print_out(lines);
}

void SummaryOutput::write(const core::RunRecord& record, const core::Diagnosis& diagnosis,
                          const std::string& results_path) {
  const std::string text = report::text_summary(record, diagnosis, results_path, table_printed_);
  const std::string json = json_path_.empty() ? "" : report::json_summary(record, diagnosis, results_path);
  if (json_path_ == "-") {
    print_to_stderr(text);
    print_out(json);
    return;
  }
  print_out(text);
  if (json_file_) {
    json_file_->write(json);
  } else if (!json_path_.empty()) {
    write_stream(json_path_, json);
  }
}

}  // namespace stallmap::app
