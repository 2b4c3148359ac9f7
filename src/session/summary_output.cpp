#include "session/summary_output.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "output/json.hpp"
#include "output/text.hpp"

namespace stallmap::session {
namespace {

void print_to_stderr(const std::string& text) {
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

bool is_own_log(const std::string& path) {
  return base::same_file(path, "/dev/stderr") || base::same_file(path, "/dev/stdout");
}

bool is_stream(const std::string& path) {
  std::error_code error;
  return path.starts_with("/dev/fd/") || is_own_log(path) || std::filesystem::is_character_file(path, error) ||
         std::filesystem::is_fifo(path, error);
}

void write_stream(const std::string& path, const std::string& text) {
  // Opened again, a log would have a second position, and the two would write over each other.
  if (base::same_file(path, "/dev/stderr")) return print_to_stderr(text);
  if (base::same_file(path, "/dev/stdout")) return print_out(text);
  const base::FileDescriptor stream(path, O_WRONLY | O_APPEND);
  if (const int error = stream.valid() ? stream.write_all(text) : stream.error(); error != 0) {
    throw base::MeasurementError(fmt::format("cannot write {}: {}", path, base::errno_text(error)));
  }
}

}  // namespace

void print_out(const std::string& text) {
  if ((std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) && errno != EPIPE) {
    throw base::MeasurementError("cannot write to standard output: " + base::errno_text(errno));
  }
}

void print_error(const std::string& message) {
  print_to_stderr("stallmap: error: " + base::printable(base::trim(message)) + "\n");
}

void print_note(const std::string& message) {
  print_to_stderr("stallmap: " + base::printable(message) + "\n");
}

bool json_takes_stdout(const options::Settings& settings) {
  return settings.text("json") == "-" || settings.text("json") == "/dev/stdout";
}

std::vector<options::Option> summary_options() {
  return {
      {"json", "FILE",
       "Also write the summary as JSON to this file. With -, the JSON goes to standard output and the text to "
       "standard error."},
      {"replace", "",
       "Replace output files that exist. Without it, only an earlier JSON summary is replaced. A file that the "
       "command reads is never replaced."},
      {"force", "",
       "Do what --replace does. With io and meta, also overwrite or remove data that stallmap did not make."}};
}

bool may_replace(const options::Settings& settings) {
  return settings.flag("replace").value_or(false) || settings.flag("force").value_or(false);
}

void spare_inputs(const options::Settings& settings, const std::string& option, const std::string& path) {
  if (std::error_code ignored; is_own_log(path) && std::filesystem::is_regular_file(path, ignored))
    throw base::UsageError(
        fmt::format("--{} {} is this command's own log; give it another name", option, path));
  for (const char* input : {"FILE", "FILE...", "OLD", "NEW", "config", "workload", "from", "topology",
                            "cabling", "baseline", "expect", "data", "test-file"}) {
    for (const std::string& read :
         settings.has(input) ? base::split(*settings.text(input), '\0') : std::vector<std::string>{}) {
      // With -F, each rank's number follows the name.
      const bool numbered = std::string_view(input) == "test-file" && path.size() > 9 &&
                            path[path.size() - 9] == '.' &&
                            path.find_first_not_of("0123456789", path.size() - 8) == std::string::npos;
      if (base::same_file(read, path) || (numbered && base::same_file(read, path.substr(0, path.size() - 9))))
        throw base::UsageError(fmt::format("--{} is the file to be read; give it another name", option));
    }
  }
}

Destination::Destination(const options::Settings& settings, const std::string& option,
                         const std::string& results_path, bool (*is_earlier)(std::string_view start))
    : path_(settings.text(option).value_or("")) {
  if (path_ == "/dev/stdout") path_ = "-";
  if (path_.empty() || path_ == "-" || is_stream(path_)) return;
  if (!results_path.empty() && base::same_file(path_, results_path)) {
    throw base::UsageError(fmt::format("--{} {} is the results file; give it another name", option, path_));
  }
  spare_inputs(settings, option, path_);
  const std::optional<std::string> start = base::read_start(path_, 64);
  if (start && start->starts_with("\x89HDF"))
    throw base::UsageError(fmt::format("--{} {} is an HDF5 file; give it another name", option, path_));
  const bool replaceable =
      may_replace(settings) || (start && (start->empty() || (is_earlier != nullptr && is_earlier(*start))));
  using IfItExists = base::OutputFile::IfItExists;
  file_.emplace(path_, replaceable ? IfItExists::replace : IfItExists::refuse, "--" + option);
}

void Destination::write(const std::string& text) {
  if (file_) {
    file_->write(text);
  } else if (takes_stdout()) {
    print_out(text);
  } else if (wanted()) {
    write_stream(path_, text);
  }
}

SummaryOutput::SummaryOutput(const options::Settings& settings, const std::string& results_path)
    : json_(settings, "json", results_path, output::is_summary) {}

void SummaryOutput::print_early(const std::string& lines) {
  table_printed_ = true;
  json_.takes_stdout() ? print_to_stderr(lines) : print_out(lines);
}

void SummaryOutput::write(const Features& features, const record::RunRecord& record,
                          const record::Diagnosis& diagnosis, const std::string& results_path, bool with_text) {
  const std::string text =
      output::text_summary(features.printer(record), record, diagnosis, results_path, table_printed_);
  if (with_text) json_.takes_stdout() ? print_to_stderr(text) : print_out(text);
  if (json_.wanted())
    json_.write(output::json_summary(features.printer(record), record, diagnosis, results_path));
}

}  // namespace stallmap::session
