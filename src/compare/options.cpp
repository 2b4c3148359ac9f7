#include "compare/options.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "compare/losses.hpp"
#include "session/feature.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"

namespace stallmap::compare {

namespace {

std::string option_of(std::string setting) {
  std::replace(setting.begin(), setting.end(), '_', '-');
  return setting;
}

bool is_copy(const std::string& one, const std::string& other) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(one, error);
  return base::same_file(one, other) || (!error && size == std::filesystem::file_size(other, error) &&
                                         base::read_start(one, size) == base::read_start(other, size));
}

double parse_loss(const std::string& text) {
  const double loss = base::parse_share(text);
  if (loss == 0 || loss >= 1) throw base::UsageError(fmt::format("'{}' is not a loss; write 8% or 0.08", text));
  return loss;
}

}  // namespace

options::OptionGroup threshold_options() {
  constexpr std::array kHelp{
      "Fail a link that is this much slower than its peers. Against an earlier run, a link or a GPU may always "
      "fall by this much",
      "Warn of a link that is this much slower than its peers",
      "Fail the path between two nodes, or a whole rail, if it is this much slower than its peers",
      "Fail a leaf switch whose uplinks are this much slower than the other leaves', or than before",
      "Fail a node whose CPU is this much slower than its peers, or than before",
      "Fail a node that reads this much more slowly than its peers, or than before"};
  options::OptionGroup group{"Loss options", {}};
  for (const auto& [name, member] : Losses::kNames)
    group.options.push_back({option_of(name), "LOSS",
                             fmt::format("{}. Default {}.", kHelp.at(group.options.size()),
                                         base::format_percent(Losses().*member))});
  return group;
}

void store_thresholds(record::RunRecord& record, const options::Settings& settings) {
  for (const auto& [name, member] : Losses::kNames)
    record.settings[name] = settings.parsed(option_of(name), parse_loss).value_or(Losses().*member);
}

Comparable load_comparable(const session::Features& features, const std::string& path,
                           const std::string& except, bool as_baseline) {
  // Nothing if it would hide what it left untested.
  const auto comparable = [&](const record::RunRecord& record, const std::string& file, bool must_be_whole) {
    return session::unless_damaged(file, [&]() -> std::optional<Comparable> {
      const record::Diagnosis diagnosis = features.diagnose(record);
      const bool incomplete =
          std::ranges::count(diagnosis.findings, "incomplete", &record::Finding::kind) > 0 ||
          (diagnosis.tables.contains("signoff") && record.status != record::run_status::kComplete);
      if (must_be_whole && incomplete) return std::nullopt;
      return comparable_of(record, diagnosis, features.figures(record, diagnosis));
    });
  };
  if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
    if (std::optional<Comparable> run = comparable(features.load(path), path, as_baseline))
      return std::move(*run);
    throw base::UsageError(fmt::format(
        "{} is an incomplete sign-off, and so cannot be a baseline; stallmap report says what it left untested",
        path));
  }
  std::multimap<std::string, Comparable> runs;
  std::vector<record::FactRow> unreadable;
  for (const std::string& file : session::results_files(path)) {
    if (!except.empty() && is_copy(file, except)) continue;
    try {
      const record::RunRecord record = features.load(file);
      if (record.status != record::run_status::kComplete || record.command == "compare") continue;
      std::optional<Comparable> run = comparable(record, file, true);
      // An imported log is complete even if its test went wrong.
      if (run && (record.command != "import" || job_fact(*run, "failure").empty()))
        runs.emplace(record.started, std::move(*run));
    } catch (const base::UsageError& error) {
      unreadable.push_back({.host = "", .name = "unreadable", .value = error.what()});
    }
  }
  if (runs.empty() && !unreadable.empty()) throw base::UsageError(unreadable.front().value);
  if (runs.empty())
    throw base::UsageError(
        fmt::format("{} holds no earlier results file of a run that finished and was not incomplete", path));
  Comparable all;
  for (const auto& entry : runs) all.append(entry.second);
  all.facts.insert(all.facts.end(), unreadable.begin(), unreadable.end());
  return all;
}

}  // namespace stallmap::compare
