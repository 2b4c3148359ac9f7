#include "output/text.hpp"

#include <set>

#include <fmt/format.h>
#include <map>

#include "base/text.hpp"
#include "output/layout.hpp"
#include "record/inventory_rows.hpp"

namespace stallmap::output {

namespace {

/// A setting's name ends with its unit.
std::string setting_text(const record::Attributes& settings, const std::string& name) {
  const double number = record::number_of(settings, name);
  if (std::isnan(number)) return record::text_of(settings, name);
  if (name.ends_with("_seconds")) return base::format_duration(base::Seconds(number));
  if (name.ends_with("_per_s")) return base::format_number(number);
  return name.find("_bytes") != std::string::npos ? base::format_size(number) : fmt::format("{}", number);
}

/// Such as "60 s, 153 MiB of memory for each rank and 1 GiB of scratch space on each node".
std::string needs_text(const record::Attributes& settings) {
  std::vector<std::string> needs;
  const auto add = [&](const char* name, const char* rest) {
    const bool needed = record::number_of(settings, name) > 0;
    if (needed) needs.push_back(setting_text(settings, name) + rest);
    return needed;
  };
  add("time_seconds", "");
  add("memory_bytes_per_rank", " of memory for each rank");
  if (const double items = record::number_of(settings, "items_per_rank"); items > 0) {
    needs.push_back(
        fmt::format("room for {} for each rank", base::counted(items, "file or folder", "files or folders")));
  } else if (!add("scratch_bytes_per_node", " of scratch space on each node") &&
             !add("data_bytes", " of disk space for the whole data set")) {
    needs.emplace_back(settings.contains("checkpoint_bytes") ? "disk space for a checkpoint"
                                                             : "hardly any disk space");
  }
  const std::string last = needs.back();
  needs.pop_back();
  return needs.empty() ? last : base::join(needs, ", ") + " and " + last;
}

constexpr const char* kDrySettings = "\nThe settings that it would use:\n";

bool is_dry_run(const record::RunRecord& record) {
  return record::number_of(record.settings, "dry_run") == 1;
}

std::string dry_run_lead(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const std::string needs = needs_text(record.settings);
  const std::string file = record::text_of(record.settings, "workload_written");
  const std::string done =
      "Dry run: nothing was measured" + (file.empty() ? "" : ", and the workload was written to " + file);
  bool warned = false;
  for (const record::Finding& finding : diagnosis.findings) {
    if (finding.severity == record::Severity::info) continue;
    // Only a refusal has advice of its own at this stage.
    if (!finding.advice.empty())
      return fmt::format("{}. {}\n{}{}\nIt would need {}.\n", done, finding.claim, kWhatToDo, finding.advice,
                         needs);
    warned = true;
  }
  const char* run = warned ? "Read the warnings below, then run" : "Run";
  if (!file.empty())
    return fmt::format("{}.\n{}{} it on any cluster with stallmap run --workload {}\nA run would need {}.\n",
                       done, kWhatToDo, run, base::shell_word(file), needs);
  return fmt::format("{}. The real run would need {}.\n{}{} the same command without --dry-run.\n", done, needs,
                     kWhatToDo, run);
}

/// Whether it is stored for the judges, and is nothing that a person sets. The JSON has these too.
bool is_internal(const std::string& name) {
  static const std::set<std::string> names{"dry_run", "gpu_rate_is_input", "samples_counted", "signature"};
  return names.contains(name) || name.starts_with("sample_guess") || name.starts_with("workload_") ||
         (name.starts_with("watched_") && name != "watched_file");
}

std::string dry_run_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& entry : record.settings) {
    const std::string value = setting_text(record.settings, entry.first);
    if (!value.empty() && !is_internal(entry.first)) rows.push_back({entry.first, value});
  }
  return dry_run_lead(record, diagnosis) + kDrySettings + columns(rows, "<<");
}

std::string ending(const record::RunRecord& record) {
  if (!record.error.empty()) return fmt::format("{}: {}\n", record.status, record.error);
  for (const record::ProbeRecord& probe : record.probes) {
    if (probe.status == record::probe_status::kRunning)
      return fmt::format("running: the last snapshot is from probe '{}'\n", probe.name);
  }
  return "";
}

/// So that the parsers of nccl-tests' logs pass over it.
std::string as_comments(std::string text) {
  text.pop_back();
  std::string comments;
  for (const std::string& line : base::split(text, '\n')) comments += line.empty() ? "#\n" : "# " + line + "\n";
  return comments;
}

std::string own_text(const Printer& printer, const record::RunRecord& record,
                     const record::Diagnosis& diagnosis) {
  return is_dry_run(record) ? dry_run_text(record, diagnosis) : printer.text(record, diagnosis);
}

std::string foreign_table(const Printer& printer, const record::RunRecord& record,
                          const record::Diagnosis& diagnosis) {
  return printer.foreign_table != nullptr ? printer.foreign_table(record, diagnosis) : "";
}

}  // namespace

std::string footer(const record::RunRecord& record, const std::string& results_path) {
  // A command that only reads files has no ranks and no time.
  if ((record.ranks.rows() == 0 && record.elapsed_seconds == 0) || record.settings.contains("sampled"))
    return results_path.empty() ? "" : "Results: " + results_path + "\n";
  std::vector<std::string> parts;
  if (record.ranks.rows() > 0) {
    parts.push_back(base::counted(record.ranks.rows(), "rank") + " on " +
                    base::counted(record.nodes.rows(), "node"));
  }
  std::set<std::string> gpus;
  for (const record::RankRow& rank : record::from_table<record::RankRow>(record.ranks)) {
    if (!rank.gpu_name.empty()) gpus.insert(rank.gpu_name);
  }
  parts.insert(parts.end(), gpus.begin(), gpus.end());
  if (const std::string device = record::text_of(record.settings, "device"); !device.empty())
    parts.push_back("device " + device);
  parts.push_back(base::format_duration(base::Seconds(record.elapsed_seconds)));
  return base::join(parts, ", ") + "." + (results_path.empty() ? "" : " Results: " + results_path) + "\n";
}

std::string command_text(const Printer& printer, const record::RunRecord& record,
                         const record::Diagnosis& diagnosis) {
  const std::string table = foreign_table(printer, record, diagnosis);
  return table + (table.empty() ? "" : "\n") + own_text(printer, record, diagnosis);
}

std::string text_summary(const Printer& printer, const record::RunRecord& record,
                         const record::Diagnosis& diagnosis, const std::string& results_path,
                         bool table_printed) {
  std::string text = own_text(printer, record, diagnosis);
  std::string notes = ending(record);
  constexpr std::size_t kMostOfAKind = 40;
  std::map<std::pair<std::string, std::string>, std::size_t> counts;
  std::string early;
  for (const record::Finding& finding : diagnosis.findings) {
    if (++counts[{name_of(finding.severity), finding.kind}] > kMostOfAKind) continue;
    if (finding.severity == record::Severity::info && finding.text == diagnosis.headline) continue;
    // A dry run's list of settings is long, and its advice has given a refusal's reason already.
    const bool goes_first =
        is_dry_run(record) && finding.severity != record::Severity::info && finding.advice.empty();
    (goes_first ? early : notes) += fmt::format("{}: {}\n", name_of(finding.severity), finding.text);
  }
  if (!early.empty()) text.insert(text.find(kDrySettings), "\n" + early);
  for (const auto& [kind, count] : counts) {
    if (count > kMostOfAKind)
      notes += fmt::format("{}: {} of the kind {} not shown; --json lists all.\n", kind.first,
                           base::counted(count - kMostOfAKind, "more finding"),
                           kind.second + (count == kMostOfAKind + 1 ? " is" : " are"));
  }
  text = base::printable(text + (notes.empty() || text.empty() ? "" : "\n") + notes + "\n" +
                         footer(record, results_path));
  if (const std::string table = foreign_table(printer, record, diagnosis); !table.empty())
    return (table_printed ? "" : table) + printer.foreign_table_end(record, diagnosis) + as_comments(text);
  return record::text_of(record.settings, "device") == "simulated" ? kSimulatedNotice + text : text;
}

std::string headline_text(const record::RunRecord& /*record*/, const record::Diagnosis& diagnosis) {
  return lead_text(diagnosis);
}

}  // namespace stallmap::output
