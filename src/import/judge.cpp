#include "import/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/sweep/sweep.hpp"
#include "hang/judge.hpp"
#include "import/flight_recorder.hpp"
#include "import/rows.hpp"
#include "import/traces/traces.hpp"
#include "output/layout.hpp"
#include "record/lead.hpp"
#include "record/record.hpp"
#include "watch/watch.hpp"

namespace stallmap::import {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
using Figures = decltype(record::Finding::figures);
constexpr const char* kProbe = kImportedProbe;

std::string name_of(const ImportedTestRow& test) {
  std::string name = test.collective.empty() ? "The test" : test.collective;
  if (test.ranks > 0)
    name +=
        " on " + (test.groups > 1 ? fmt::format("{} groups of ", test.groups) : "") +
        base::counted(static_cast<std::size_t>(test.ranks / std::max<std::int64_t>(test.groups, 1)), "rank");
  return test.host.empty() ? name : name + " of " + test.host;
}

/// Returns the sentences on one table of the log.
std::string judge_test(const ImportedTestRow& test, const std::vector<sweep::RateRow>& rows,
                       std::vector<record::Finding>& findings) {
  const sweep::RateRow* peak = nullptr;
  std::int64_t wrong = 0;
  for (const sweep::RateRow& row : rows) {
    wrong += std::max<std::int64_t>(row.wrong, 0);
    if (row.in_place == 0 && (peak == nullptr || row.busbw_bytes_per_s > peak->busbw_bytes_per_s)) peak = &row;
  }
  const std::string what = name_of(test);
  if (test.unfinished == 1)
    findings.push_back(record::explained(
        {.kind = "unfinished",
         .severity = Severity::fail,
         .text = fmt::format("{} did not finish: the log ends {}.", what,
                             rows.empty() ? "before its first row"
                                          : "after the row of " + base::format_size(rows.back().bytes)),
         .part = Part::measurement,
         .scope = Scope::job,
         .advice = "See in the job's own log how it ended. To look for a dead path, run stallmap links on its "
                   "nodes."},
        "It hung, was killed, or the log is cut off."));
  const bool check_failed = test.failure.starts_with("Out of bounds");
  if (wrong > 0 || check_failed)
    findings.push_back(
        {.kind = "wrong_data",
         .severity = Severity::fail,
         .text =
             fmt::format("{} gave {}.", what, wrong > 0 ? base::counted(wrong, "wrong value") : "wrong values"),
         .part = Part::network,
         .scope = Scope::job,
         .figures = wrong > 0 ? Figures{{"wrong_values", static_cast<double>(wrong)}} : Figures{}});
  if (test.failure.starts_with("Avg")) {
    findings.push_back(
        {.kind = "below_minimum",
         .severity = Severity::fail,
         .text = fmt::format("{} was slower than NCCL_TESTS_MIN_BW allows: {}", what, test.failure),
         .part = Part::network,
         .scope = Scope::job});
  } else if (!test.failure.empty() && !check_failed) {
    const std::vector<std::string> hosts =
        test.failed_hosts.empty() ? std::vector<std::string>{} : base::split(test.failed_hosts, ',');
    findings.push_back(
        {.kind = "crashed",
         .severity = Severity::fail,
         .text = fmt::format("{} crashed{}: {}", what, hosts.empty() ? "" : " on " + base::host_list(hosts),
                             test.failure),
         .hosts = hosts,
         .part = hosts.empty() ? Part::measurement : Part::node,
         .scope = hosts.empty() ? Scope::job : Scope::host,
         .claim = fmt::format("{} crashed{}.", what, hosts.empty() ? "" : " on " + base::host_list(hosts))});
  }
  if (peak == nullptr) return what + " failed before its first row.";
  return fmt::format("{} reached a bus bandwidth of {}, with messages of {}.", what,
                     base::format_rate(peak->busbw_bytes_per_s), base::format_size(peak->bytes));
}

/// Tables of one test that are far apart: of several hosts, of repeats, or in place and out of place.
void add_unlike_runs(const std::vector<ImportedTestRow>& tests, const std::vector<sweep::RateRow>& rows,
                     std::vector<record::Finding>& findings) {
  constexpr double kLeastRatio = 0.5;
  constexpr std::int64_t kLeastBytes = 1 << 20;
  using Like = std::tuple<std::string, std::int64_t, std::int64_t, std::int64_t, std::string, std::string>;
  std::map<std::int64_t, std::int64_t> largest;
  for (const sweep::RateRow& row : rows) largest[row.cycle] = std::max(largest[row.cycle], row.bytes);
  std::map<Like, std::vector<const sweep::RateRow*>> groups;
  for (const sweep::RateRow& row : rows) {
    const ImportedTestRow& test = tests.at(static_cast<std::size_t>(row.cycle));
    if (row.bytes == largest[row.cycle] && row.bytes >= kLeastBytes && test.ranks > test.groups)
      groups[{test.collective, test.ranks, test.nodes, row.bytes, row.type, row.reduction}].push_back(&row);
  }
  for (const auto& [like, group] : groups) {
    const auto [least, most] = std::ranges::minmax(group, {}, &sweep::RateRow::busbw_bytes_per_s);
    const double ratio = least->busbw_bytes_per_s / most->busbw_bytes_per_s;
    if (!(ratio < kLeastRatio)) continue;
    const std::string& host = tests.at(static_cast<std::size_t>(least->cycle)).host;
    findings.push_back(
        {.kind = "unlike_runs",
         .severity = Severity::warn,
         .text =
             fmt::format("At {}, table {}{} has {}{}, and the best table of the same test has {}.",
                         base::format_size(least->bytes), least->cycle + 1,
                         host.empty() ? "" : ", of " + host + ",", base::format_rate(least->busbw_bytes_per_s),
                         least->in_place == 1 ? " in place" : "", base::format_rate(most->busbw_bytes_per_s)),
         .hosts = host.empty() ? std::vector<std::string>() : std::vector{host},
         .part = Part::measurement,
         .scope = host.empty() ? Scope::job : Scope::host,
         .figures = {{"of_typical_ratio", ratio}}});
  }
}

record::Diagnosis diagnose_log(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  const auto rows = record::stored_rows<sweep::RateRow>(record, kProbe, "rows");
  const auto tests = record::stored_rows<ImportedTestRow>(record, kProbe, "tests");
  std::map<std::int64_t, std::vector<sweep::RateRow>> by_test;
  for (const sweep::RateRow& row : rows) by_test[row.cycle].push_back(row);
  std::vector<std::string> sentences;
  sentences.reserve(tests.size());
  for (const ImportedTestRow& test : tests)
    sentences.push_back(judge_test(test, by_test[test.cycle], diagnosis.findings));
  if (constexpr std::size_t kMostTold = 8; sentences.size() > kMostTold) {
    sentences.resize(kMostTold);
    sentences.push_back(fmt::format("The log has {}.", base::counted(tests.size() - kMostTold, "more test")));
  }
  // A failure is the answer, whatever rates came before it.
  sentences.insert(sentences.begin(), record::failure_line(diagnosis.findings));
  add_unlike_runs(tests, rows, diagnosis.findings);
  if (std::ranges::any_of(tests, [&](const ImportedTestRow& test) {
        return !by_test[test.cycle].empty() && (test.collective.empty() || test.ranks < 0);
      }))
    diagnosis.findings.push_back({.kind = "not_comparable",
                                  .severity = Severity::warn,
                                  .text = "The log does not show its collective or its ranks; give "
                                          "--collective and --ranks, or it cannot serve as a baseline.",
                                  .part = Part::data,
                                  .scope = Scope::job});
  if (const double broken = record::number_of(record.settings, "broken_rows"); broken > 0)
    diagnosis.findings.push_back({.kind = "broken_rows",
                                  .severity = Severity::warn,
                                  .text = fmt::format("Left out, since they are cut off or garbled: {}.",
                                                      base::counted(static_cast<std::size_t>(broken), "row")),
                                  .part = Part::data,
                                  .scope = Scope::job,
                                  .figures = {{"rows", broken}}});
  record::lead_with(sentences, diagnosis);
  diagnosis.tables = {{"rows", record::to_table(rows)}, {"tests", record::to_table(tests)}};
  return diagnosis;
}

}  // namespace

bool is_of_traces(const record::RunRecord& record) {
  return record::text_of(record.settings, "kind") == "trace";
}

record::Diagnosis diagnose_import(const record::RunRecord& record) {
  if (is_of_traces(record)) return diagnose_traces(record);
  const std::string kind = record::text_of(record.settings, "kind");
  if (kind == "flight-recorder") return diagnose_dumps(record);
  return kind == "pairs" ? diagnose_pairs(record) : diagnose_log(record);
}

std::string import_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  return is_of_traces(record) ? traces_text(record, diagnosis)
                              : output::lead_text(diagnosis) + hang::stacks_text(diagnosis);
}

void add_import_keys(output::Json& summary, const record::RunRecord& record,
                     const record::Diagnosis& diagnosis) {
  if (is_of_traces(record)) watch::feature().printer.add_json(summary, record, diagnosis);
}

}  // namespace stallmap::import
