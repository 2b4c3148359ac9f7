#include "validate/judge/signoff.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"
#include "record/gpu_health.hpp"
#include "record/inventory_rows.hpp"
#include "validate/judge.hpp"
#include "validate/judge/flows.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {

namespace {

using record::Severity;

constexpr std::array kParts{"inventory", "cpu",     "gpu",    "peer",      "storage",
                            "link",      "cabling", "uplink", "collective"};

/// A path between two GPUs of one node is that node's fault.
bool is_pair(const record::Finding& finding) {
  return finding.scope == record::Scope::pair && finding.hosts.size() == 2;
}

/// The kind of part whose rate fell.
const char* fallen_part(record::Part part) {
  using record::Part;
  static const std::map<Part, const char*> parts{
      {Part::cpu, "cpu"},   {Part::gpu, "gpu"},       {Part::gpu_link, "peer"},     {Part::storage, "storage"},
      {Part::link, "link"}, {Part::uplink, "uplink"}, {Part::network, "collective"}};
  return parts.contains(part) ? parts.at(part) : "inventory";
}

/// A name from a file must stay one word in a shell.
std::string for_shell(std::string text) {
  std::erase(text, '\'');
  return "'" + text + "'";
}

std::vector<CoverageRow> coverage_of(const std::vector<PartRow>& parts) {
  std::vector<CoverageRow> rows;
  for (const PartRow& part : parts) {
    if (rows.empty() || rows.back().part != part.part) rows.push_back({.part = part.part});
    CoverageRow& own = rows.back();
    ++(part.status == "pass" ? own.passed : part.status == "fail" ? own.failed : own.not_tested);
    if (part.status == "not_tested" && own.reason.empty()) own.reason = part.reason;
  }
  std::ranges::stable_sort(
      rows, {}, [](const CoverageRow& row) { return std::find(kParts.begin(), kParts.end(), row.part); });
  return rows;
}

/// Neither end of a bad path is known to be at fault, so neither is drained.
std::vector<ActionRow> actions_for(const std::vector<record::Finding>& findings) {
  std::map<std::string, std::vector<std::string>> by_kind;
  std::set<std::string> drained;
  for (const record::Finding& finding : findings) {
    if (finding.severity != Severity::fail || is_pair(finding)) continue;
    for (const std::string& host : finding.hosts) {
      if (drained.insert(host).second) by_kind[finding.kind].push_back(host);
    }
  }
  std::vector<ActionRow> actions;
  actions.reserve(by_kind.size());
  for (const auto& [kind, hosts] : by_kind)
    actions.push_back(
        {.command = fmt::format("scontrol update NodeName={} State=DRAIN Reason={}",
                                for_shell(base::host_list(hosts)), for_shell("stallmap: " + kind))});
  return actions;
}

std::string pass_sentence(std::size_t nodes, const std::vector<record::Finding>& findings,
                          const std::vector<CoverageRow>& coverage) {
  std::vector<std::string> untested;
  for (const CoverageRow& row : coverage) {
    if (row.not_tested > 0) untested.push_back((row.passed > 0 ? "some of " : "") + row.part);
  }
  const auto warnings =
      static_cast<std::size_t>(std::ranges::count(findings, Severity::warn, &record::Finding::severity));
  return fmt::format("PASS: no part that was tested failed on {}{}.{}", base::counted(nodes, "node"),
                     warnings > 0 ? ", with " + base::counted(warnings, "warning") : "",
                     untested.empty() ? "" : " Not tested: " + base::join(untested, ", ") + ".");
}

}  // namespace

Signoff::Signoff(const record::RunRecord& run)
    : record(&run), losses(run.settings), models(record::models_of(run)) {
  diagnosis.thresholds = losses.all();
  diagnosis.thresholds.merge(threshold::all());
  diagnosis.thresholds.merge(link_rules(losses).all());
}

void Signoff::note(const char* part, const std::string& host, const std::string& device,
                   const std::string& why_untested) {
  PartRow& row = parts_[{part, host, device}];
  if (row.status != "fail")
    row = {.part = part,
           .host = host,
           .device = device,
           .status = why_untested.empty() ? "pass" : "not_tested",
           .reason = why_untested};
}

void Signoff::add(const char* part, record::Finding finding) {
  const bool whole_kind = finding.hosts.empty() && finding.switch_name.empty();
  const std::string& device = finding.hosts.empty() && !whole_kind ? finding.switch_name : finding.device;
  const auto fail = [&](const std::string& host, bool any_host) {
    std::vector<PartRow*> own;
    for (auto entry = parts_.lower_bound({part, host, ""});
         entry != parts_.end() && entry->first[0] == part && (any_host || entry->first[1] == host); ++entry)
      own.push_back(&entry->second);
    const auto named = [&](const PartRow* row) {
      return row->device == device || row->device.starts_with(device + " ");
    };
    if (std::ranges::any_of(own, named)) std::erase_if(own, std::not_fn(named));
    if (own.empty())
      own.push_back(&(parts_[{part, host, device}] = {.part = part, .host = host, .device = device}));
    for (PartRow* row : own) std::tie(row->status, row->reason) = std::pair("fail", finding.kind);
  };
  // A path is no part of either host.
  if (finding.severity == Severity::fail && is_pair(finding)) {
    const std::string way = finding.device + " to " + finding.hosts[1];
    parts_[{"path", finding.hosts[0], way}] = {
        .part = "path", .host = finding.hosts[0], .device = way, .status = "fail", .reason = finding.kind};
  } else if (finding.severity == Severity::fail) {
    if (finding.hosts.empty()) fail("", whole_kind);
    for (const std::string& host : finding.hosts) fail(host, false);
  }
  diagnosis.findings.push_back(std::move(finding));
}

std::string Signoff::why_missing(const std::string& probe) const {
  const record::ProbeRecord* found = record->find_probe(probe);
  return found != nullptr && !found->reason.empty()        ? found->reason
         : record->status == record::run_status::kComplete ? "--time ran out"
                                                           : "the job ended first";
}

/// One end of each bad path is enough, and those that are on most come first.
std::vector<std::string> Signoff::hosts_to_exclude() const {
  std::set<std::string> hosts;
  std::vector<std::vector<std::string>> pairs;
  for (const record::Finding& finding : diagnosis.findings) {
    if (finding.severity != Severity::fail) continue;
    if (is_pair(finding)) {
      pairs.push_back(finding.hosts);
    } else {
      hosts.insert(finding.hosts.begin(), finding.hosts.end());
    }
  }
  while (true) {
    std::erase_if(pairs, [&](const auto& pair) { return hosts.contains(pair[0]) || hosts.contains(pair[1]); });
    if (pairs.empty()) return {hosts.begin(), hosts.end()};
    std::map<std::string, int> counts;
    for (const auto& pair : pairs) {
      ++counts[pair[0]];
      ++counts[pair[1]];
    }
    hosts.insert(std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first);
  }
}

void Signoff::conclude() {
  std::vector<record::Finding>& findings = diagnosis.findings;
  std::ranges::stable_sort(findings, std::greater(), &record::Finding::severity);
  std::vector<PartRow> parts;
  parts.reserve(parts_.size());
  for (const auto& entry : parts_) parts.push_back(entry.second);
  const std::vector<CoverageRow> coverage = coverage_of(parts);
  const auto failures =
      static_cast<std::size_t>(std::ranges::count(findings, Severity::fail, &record::Finding::severity));
  totals.exclude = base::host_list(hosts_to_exclude());
  if (failures > 0) {
    totals.result = "fail";
    diagnosis.headline = fmt::format(
        "FAIL: {}{}", findings[0].text,
        failures > 1 ? fmt::format(" See {} below.", base::counted(failures - 1, "more failure")) : "");
  } else if (record->status != record::run_status::kComplete) {
    totals.result = "incomplete";
    diagnosis.headline = "INCOMPLETE: the job did not finish, so nothing is signed off.";
  } else {
    totals.result = "pass";
    diagnosis.headline = pass_sentence(models.size(), findings, coverage);
  }
  diagnosis.tables.insert({{"signoff", record::to_table(std::vector{totals})},
                           {"coverage", record::to_table(coverage)},
                           {"parts", record::to_table(parts)},
                           {"actions", record::to_table(actions_for(findings))}});
  diagnosis.single_rows.insert("signoff");
}

void check_baseline(Signoff& signoff) {
  if (signoff.record->find_probe(compare::kBaselineProbe) == nullptr) return;
  const compare::Comparable old = compare::Comparable::stored(*signoff.record, compare::kBaselineProbe);
  record::Figures figures;
  add_figures(*signoff.record, signoff.diagnosis, figures);
  const compare::Comparable now = compare::comparable_of(*signoff.record, signoff.diagnosis, figures);
  record::Diagnosis compared;
  compared.findings = signoff.diagnosis.findings;
  const std::size_t known = compared.findings.size();
  compare::compare_rates(old, now, signoff.losses, compared);
  const std::size_t rates_end = compared.findings.size();
  compare::compare_facts(old, now, compared.findings);
  signoff.diagnosis.tables["changes"] = compared.tables["changes"];
  signoff.diagnosis.thresholds.merge(compared.thresholds);
  for (std::size_t at = known; at < compared.findings.size(); ++at) {
    const record::Finding& finding = compared.findings[at];
    // Of the facts, only a moved cable fails.
    signoff.add(at < rates_end ? fallen_part(finding.part) : "cabling", finding);
  }
}

}  // namespace stallmap::validate
