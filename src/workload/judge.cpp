#include "workload/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "record/skip_log.hpp"
#include "workload/thresholds.hpp"

namespace stallmap::workload {
namespace {

using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;

void add_skipped_files(const record::RunRecord& record, std::vector<Finding>& findings) {
  const record::ProbeRecord* data = record.find_probe(kDataProbe);
  if (data == nullptr) return;
  std::vector<std::string> parts;
  std::int64_t files = 0;
  bool damage = false;
  for (const record::SkippedRow& row : record::from_table<record::SkippedRow>(data->table("skipped"))) {
    parts.push_back(fmt::format("{} ({}: {}{})", row.reason, base::counted(row.files, "file"), row.example,
                                row.files > 1 ? ", ..." : ""));
    files += row.files;
    damage = damage || std::ranges::count(record::skip_reason::kHarmless, row.reason) == 0;
  }
  if (files <= 0) return;
  findings.push_back(
      {.kind = "skipped_files",
       .severity = damage ? Severity::warn : Severity::info,
       .text = fmt::format("Skipped {}: {}.", base::counted(static_cast<std::size_t>(files), "file"),
                           base::join(parts, "; ")),
       .part = Part::data,
       .scope = Scope::job,
       .figures = {{"files", static_cast<double>(files)}}});
}

Finding of_settings(const char* kind, Severity severity, const std::string& text) {
  return {.kind = kind, .severity = severity, .text = text, .part = Part::settings, .scope = Scope::job};
}

/// As declared, and as found.
std::pair<double, double> sample_sizes(const record::RunRecord& record) {
  return {record::number_of(record.settings, "workload_sample_bytes"),
          record::number_of(record.settings, "sample_bytes") *
              std::fmax(record::number_of(record.settings, "reads_per_sample"), 1)};
}

void add_guess(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  const std::string premise = record::text_of(record.settings, "sample_guess");
  if (premise.empty()) return;
  const std::string cure = record::text_of(record.settings, "sample_guess_cure");
  const auto qualify = [&](std::string& answer, std::string& advice) {
    answer += " That rests on a guess.";
    advice = base::trim(fmt::format("First check the guess that {}. {}", premise, cure));
  };
  // Smaller samples would only be easier to fetch and to prepare.
  bool decides = record::number_of(record.settings, "sample_guess_is_largest") != 1;
  if (diagnosis.verdict && diagnosis.verdict->limit.limiter) {
    std::vector<record::Limit> limits = diagnosis.verdict->also;
    limits.push_back(diagnosis.verdict->limit);
    for (const record::Limit& limit : limits)
      decides = decides || limit.limiter == record::Resource::storage || limit.limiter == record::Resource::cpu;
    if (decides) qualify(diagnosis.verdict->text, diagnosis.verdict->advice);
  } else if (!diagnosis.headline.empty()) {
    decides = true;
    qualify(diagnosis.headline, diagnosis.next_step);
  }
  diagnosis.findings.push_back(
      {.kind = "guessed_samples",
       .severity = decides ? Severity::warn : Severity::info,
       .text = std::string(base::trim(fmt::format("It is a guess that {}. {}", premise, cure))),
       .part = Part::data,
       .scope = Scope::job});
}

}  // namespace

std::map<std::string, std::string> assumed_values(const record::Attributes& settings) {
  std::map<std::string, std::string> values;
  // Each line is "--OPTION: WHAT".
  for (const std::string& line : base::split(record::text_of(settings, "workload_assumed"), '\n')) {
    if (const std::size_t end = line.find(": "); line.starts_with("--") && end != std::string::npos)
      values[line.substr(2, end - 2)] = line.substr(end + 2);
  }
  return values;
}

bool samples_are_unlike(const record::RunRecord& record) {
  const auto [declared, found] = sample_sizes(record);
  const auto unlike = [stated = declared](double size) {
    return size > threshold::kUnlikeSamples * stated + threshold::kSampleOverheadBytes ||
           size < stated / threshold::kUnlikeSamples;
  };
  return unlike(found) && unlike(record::number_of(record.settings, "unpacked_sample_bytes") > 0
                                     ? record::number_of(record.settings, "unpacked_sample_bytes")
                                     : found);
}

void add_workload_findings(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  std::vector<Finding>& findings = diagnosis.findings;
  const auto listed = [&](const char* name, const char* separator) {
    return base::join(base::split(record::text_of(record.settings, name), '\n'), separator);
  };
  if (const std::string assumed = listed("workload_assumed", "; "); !assumed.empty())
    findings.push_back(of_settings(
        "assumed_values", Severity::warn,
        fmt::format("The workload does not set these, so they were assumed; give them if you know better: {}.",
                    assumed)));
  if (const std::string ignored = listed("workload_ignored", ", "); !ignored.empty())
    findings.push_back(of_settings("ignored_keys", Severity::info,
                                   fmt::format("These keys of the workload file were ignored: {}.", ignored)));
  add_skipped_files(record, findings);
}

void add_sample_findings(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  add_workload_findings(record, diagnosis);
  diagnosis.thresholds.merge(threshold::all());
  std::vector<Finding>& findings = diagnosis.findings;

  add_guess(record, diagnosis);
  if (samples_are_unlike(record)) {
    const auto [declared, found] = sample_sizes(record);
    findings.push_back(
        {.kind = "unlike_workload",
         .severity = Severity::warn,
         .text = fmt::format(
             "The samples have {} each, and the workload's have {}; check --data and --samples-per-file.",
             base::format_size(found), base::format_size(declared)),
         .part = Part::data,
         .scope = Scope::job,
         .figures = {{"sample_bytes", found}, {"workload_sample_bytes", declared}}});
  }
  const std::string prep = record::text_of(record.settings, "prep");
  if (prep == "none" && !record.settings.contains("sample_cpu_seconds"))
    findings.push_back(of_settings("no_prep", Severity::info,
                                   "Prep stage 'none' only puts samples into batches, so the prep rate leaves "
                                   "out whatever your loader decodes."));
  if (prep == "image-fast")
    findings.push_back(
        of_settings("tuned_prep", Severity::info,
                    "Prep stage 'image-fast' shows what a tuned loader could do. The usual one is 'image'."));
}

}  // namespace stallmap::workload
