#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "import/judge.hpp"
#include "import/rows.hpp"
#include "record/lead.hpp"

namespace stallmap::import {
namespace {

using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;
using Transfers = std::vector<links::TransferRow>;

links::Fabric judge_rail(Transfers transfers, const std::string& nic, bool mirrored,
                         std::vector<Finding>& findings) {
  std::vector<Finding> own;
  links::add_dead_directions(transfers, own);
  std::set<std::string> heard;
  std::map<std::string, std::string> nics;
  std::set<std::pair<std::string, std::string>> silent;
  for (const links::TransferRow& row : transfers) {
    if (row.bytes > 0) heard.insert({row.source, row.target});
    if (row.bytes <= 0) silent.insert(std::minmax(row.source, row.target));
  }
  for (const std::string& host : heard) nics[host] = nic;
  std::erase_if(transfers, [](const links::TransferRow& row) { return row.bytes <= 0; });
  std::vector<links::DeadPathRow> dead;
  dead.reserve(silent.size());
  for (const auto& [one, other] : silent) dead.push_back({.source = one, .target = other});
  links::Fabric fabric = links::fabric_of(transfers, nics);
  fabric.directed = !mirrored;
  for (Finding& finding : own) finding.device = nic;
  std::ranges::move(own, std::back_inserter(findings));
  std::ranges::move(links::locate_faults(fabric), std::back_inserter(findings));
  links::add_unreachable(dead, heard, nic, Severity::fail, findings);
  return fabric;
}

/// A host with no rate at all has failed every test that it was given.
void add_unrated(const record::RunRecord& record, const std::map<std::string, Transfers>& rails,
                 std::vector<Finding>& findings) {
  const auto unrated = record::stored_rows<UnratedRow>(record, kImportedProbe, "unrated");
  if (unrated.empty()) return;
  std::set<std::pair<std::string, std::string>> rated;
  for (const auto& [nic, transfers] : rails) {
    for (const links::TransferRow& row : transfers) rated.insert({{row.source, nic}, {row.target, nic}});
  }
  std::map<std::pair<std::string, std::string>, std::size_t> blanks;
  std::vector<const UnratedRow*> others;
  for (const UnratedRow& row : unrated) {
    for (const std::string& host : {row.source, row.target}) {
      if (!rated.contains({host, row.nic})) ++blanks[{host, row.nic}];
    }
    if (rated.contains({row.source, row.nic}) && rated.contains({row.target, row.nic})) others.push_back(&row);
  }
  for (const auto& [port, count] : blanks)
    findings.push_back(
        {.kind = "no_rate",
         .severity = Severity::fail,
         .text = fmt::format("The table has no rate for any of the {} of {}{}.", base::counted(count, "pair"),
                             port.first, port.second.empty() ? "" : " on " + port.second),
         .hosts = {port.first},
         .device = port.second,
         .part = Part::link,
         .scope = port.second.empty() ? Scope::host : Scope::device,
         .figures = {{"pairs", static_cast<double>(count)}}});
  if (!others.empty())
    findings.push_back(
        {.kind = "no_rate",
         .severity = Severity::warn,
         .text = fmt::format("The table has no rate for {}, such as {} to {}.",
                             base::counted(others.size(), "pair"), others[0]->source, others[0]->target),
         .part = Part::data,
         .scope = Scope::job,
         .figures = {{"pairs", static_cast<double>(others.size())}}});
}

}  // namespace

record::Diagnosis diagnose_pairs(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  const bool mirrored = record::number_of(record.settings, "mirrored") == 1;
  const auto nics = record::stored_rows<PairNicRow>(record, kImportedProbe, "nics");
  std::map<std::string, Transfers> rails;
  std::size_t place = 0;
  for (links::TransferRow& row : record::stored_rows<links::TransferRow>(record, kImportedProbe, "transfers"))
    rails[nics.empty() ? "" : nics.at(place++).nic].push_back(std::move(row));
  add_unrated(record, rails, diagnosis.findings);
  std::vector<links::LinkRateRow> rates;
  std::vector<links::RailRate> usual;
  for (auto& [nic, transfers] : rails) {
    const links::Fabric fabric = judge_rail(std::move(transfers), nic, mirrored, diagnosis.findings);
    std::ranges::move(links::link_rates(fabric, std::ssize(usual)), std::back_inserter(rates));
    usual.push_back(
        {.nic = nic, .memory = fabric.memory, .bytes_per_s = fabric.nodes.empty() ? NAN : fabric.typical(0)});
    diagnosis.thresholds = fabric.rules.all();
  }
  if (usual.size() > 1) links::add_slow_rails(usual, {}, diagnosis.findings);
  if (const double repeats = record::number_of(record.settings, "unequal_repeats"); repeats > 0)
    diagnosis.findings.push_back(
        {.kind = "repeated_pairs",
         .severity = Severity::warn,
         .text = fmt::format("{} a pair at a far different rate, and only its best counts. If they are of "
                             "different ports, add a column named nic.",
                             base::counted(repeats, "row repeats", "rows repeat")),
         .part = Part::data,
         .scope = Scope::job,
         .figures = {{"rows", repeats}}});
  if (mirrored)
    diagnosis.findings.push_back(
        {.kind = "one_direction",
         .severity = Severity::info,
         .text = "The table has one rate for each pair, which was taken for both directions.",
         .part = Part::data,
         .scope = Scope::job});
  std::ranges::stable_sort(diagnosis.findings, std::greater(), &Finding::severity);
  const Severity worst = diagnosis.findings.empty() ? Severity::info : diagnosis.findings[0].severity;
  diagnosis.headline =
      worst == Severity::fail
          ? record::failure_line(diagnosis.findings)
          : fmt::format("No link fails among {}, whose usual rate is {}{}.",
                        base::counted(record.nodes.rows(), "node"), base::format_rate(usual.at(0).bytes_per_s),
                        worst == Severity::warn ? ", but see the warnings" : "");
  diagnosis.tables = {{"links", record::to_table(rates)}};
  return diagnosis;
}

}  // namespace stallmap::import
