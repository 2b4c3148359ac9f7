#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "health/expectation.hpp"
#include "output/exports.hpp"
#include "output/layout.hpp"
#include "record/schema.hpp"
#include "report/report.hpp"
#include "session/feature.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"

namespace stallmap::report {
namespace {

using Tables = std::map<std::string, record::Table>;

/// Every table by its path in the results file.
std::map<std::string, const record::Table*> by_path(const record::RunRecord& record, const Tables& derived) {
  std::map<std::string, const record::Table*> all{
      {"nodes", &record.nodes}, {"ranks", &record.ranks}, {"ports", &record.ports}};
  for (const record::ProbeRecord& probe : record.probes) {
    for (const auto& [name, table] : probe.tables) all["probes/" + probe.name + "/" + name] = &table;
  }
  for (const auto& [name, table] : derived) all["diagnosis/" + name] = &table;
  return all;
}

/// By its path, or by an end of it that is no other table's.
const record::Table& table_named(const std::map<std::string, const record::Table*>& all,
                                 const std::string& typed) {
  const std::string name = typed.substr(typed.starts_with('/') ? 1 : 0);
  if (all.contains(name)) return *all.at(name);
  std::vector<std::string> matches;
  for (const auto& entry : all) {
    if (entry.first.ends_with("/" + name)) matches.push_back(entry.first);
  }
  if (matches.size() == 1) return *all.at(matches[0]);
  throw base::UsageError(matches.empty()
                             ? fmt::format("the file has no table '{}'; --tables lists them", name)
                             : fmt::format("'{}' could be any of {}", name, base::join(matches, ", ")));
}

std::string table_list(const std::map<std::string, const record::Table*>& all) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(all.size());
  for (const auto& [path, table] : all)
    rows.push_back({path, base::counted(table->rows(), "row"), table->description});
  return base::printable(output::columns(rows, "<><"));
}

/// Returns the option that has standard output, if any.
std::string check_destinations(const options::Settings& settings) {
  if (settings.has("csv") != settings.has("table"))
    throw base::UsageError(
        "--csv and --table go together, as in --table rates --csv -; --tables lists the tables");
  std::vector<std::pair<std::string, std::string>> taken;
  if (settings.has("tables")) taken.emplace_back("tables", "-");
  for (const char* option : {"json", "csv", "markdown", "prometheus", "trace", "write-expect", "output"}) {
    if (!settings.has(option)) continue;
    const std::string path = settings.text(option) == "/dev/stdout" ? "-" : *settings.text(option);
    for (const auto& [other, its_path] : taken) {
      if (path != "/dev/null" && base::same_file(path, its_path))
        throw base::UsageError(
            fmt::format("--{} and --{} both go to {}", other, option, path == "-" ? "standard output" : path));
    }
    taken.emplace_back(option, path);
  }
  const auto found = std::ranges::find_if(taken, [](const auto& entry) { return entry.second == "-"; });
  return found == taken.end() ? "" : found->first;
}

base::ExitStatus report(const session::Features& features, const options::Settings& settings) {
  const std::string path = settings.text("FILE").value();
  const std::string on_stdout = check_destinations(settings);
  record::RunRecord record = features.load(path);
  if (const auto observed = settings.parsed("observed-rate", base::parse_amount))
    record.settings["observed_samples_per_s"] = *observed;
  const record::Diagnosis diagnosis = session::unless_damaged(path, [&] { return features.diagnose(record); });
  Tables derived;
  for (auto& [name, table] : record::tables_of(diagnosis)) derived[name] = std::move(table);

  // Nothing is written until all of it can be.
  session::SummaryOutput summary(settings, path);
  std::vector<std::pair<session::Destination, std::string>> exports;
  const auto add = [&](const char* option, const std::function<std::string()>& make,
                       bool (*is_earlier)(std::string_view) = nullptr) {
    if (settings.has(option))
      exports.emplace_back(session::Destination(settings, option, path, is_earlier),
                           session::unless_damaged(path, make));
  };
  add("csv",
      [&] { return output::csv(table_named(by_path(record, derived), settings.text("table").value())); });
  add("markdown", [&] { return output::markdown(features.printer(record), record, diagnosis, path); });
  add(
      "prometheus", [&] { return output::prometheus(record, derived, features.figures(record, diagnosis)); },
      [](std::string_view start) { return start.starts_with(output::kPrometheusStart); });
  add("trace", [&] { return output::chrome_trace(record); });
  add("write-expect",
      [&] { return health::expectations_text(record, diagnosis, features.figures(record, diagnosis)); });
  if (const auto copy = settings.text("output"))
    session::open_output(settings, *copy).write(record::encode(record, &diagnosis));
  for (auto& [destination, text] : exports) destination.write(text);
  if (on_stdout == "tables") session::print_out(table_list(by_path(record, derived)));
  summary.write(features, record, diagnosis, path, on_stdout.empty() || on_stdout == "json");
  return base::ExitStatus::ok;
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup diagnosis{"Diagnosis",
                                       {{"observed-rate", "SAMPLES/S",
                                         "Give your real job's rate over all ranks. If the run's rate differs "
                                         "by over 15%, it gets no verdict."}}};
  const options::OptionGroup exports{
      "Exports",
      {{"csv", "FILE", "Write the table that --table names to this file, as CSV."},
       {"table", "NAME",
        "Choose the table for --csv, by its path in the results file or by the end of that path, as in rates "
        "or pipeline/steps."},
       {"tables", "", "List the tables that the file has."},
       {"markdown", "FILE", "Write a summary for a ticket to this file, as Markdown."},
       {"prometheus", "FILE", "Write the results to this file in Prometheus' text format."},
       {"trace", "FILE", "Write the job's steps to this file as a Chrome trace, which Perfetto can show."},
       health::write_expect_option(),
       {"output", "FILE.h5",
        "Write a copy of the results with the new diagnosis to this file, as the Python package needs."}}};
  return {
      .command =
          {.name = "report",
           .summary = "Print the summary of a results file again, or export its tables",
           .operands = {"FILE"},
           .examples = {"stallmap report results.h5", "stallmap report results.h5 --json - | jq .verdict",
                        "stallmap report results.h5 --table pipeline/steps --csv steps.csv"},
           .groups = {diagnosis, exports, {"Summary options", session::summary_options()}},
           .notes = {"FILE is the results file of any command. It is diagnosed afresh from its raw samples. An",
                     "export goes to standard output, alone, if you give - as its file."}},
      .offline = report};
}

}  // namespace stallmap::report
