#include "validate/judge/signoff.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"
#include "record/gpu_health.hpp"
#include "record/inventory_rows.hpp"
#include "record/lead.hpp"
#include "validate/judge.hpp"
#include "validate/judge/flows.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {

namespace {

using record::Severity;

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

/// Such as "The median link carries 48.1 GB/s, and the slowest 47.6 GB/s."
std::string rates_sentence(const record::Diagnosis& diagnosis) {
  std::vector<double> rates;
  for (const auto& link : record::rows_of<links::LinkRateRow>(diagnosis, "links"))
    rates.push_back(link.bytes_per_s);
  return rates.empty() ? ""
                       : fmt::format("The median link carries {}, and the slowest {}.",
                                     base::format_rate(base::low_median(rates)),
                                     base::format_rate(base::percentile(rates, 0)));
}

std::string pass_sentence(std::size_t nodes, const record::Diagnosis& diagnosis,
                          const std::vector<CoverageRow>& coverage) {
  std::vector<std::string> untested;
  for (const CoverageRow& row : coverage) {
    if (row.not_tested > 0) untested.push_back((row.passed > 0 ? "some of " : "") + row.part);
  }
  const auto warnings = static_cast<std::size_t>(
      std::ranges::count(diagnosis.findings, Severity::warn, &record::Finding::severity));
  return fmt::format("PASS: no part that was tested failed on {}{}.{}", base::counted(nodes, "node"),
                     warnings > 0 ? ", with " + base::counted(warnings, "warning") : "",
                     untested.empty() ? "" : " Not tested: " + base::join(untested, ", ") + ".");
}

/// Empty if every part was tested.
std::string advice_on_gaps(const std::vector<CoverageRow>& coverage) {
  if (std::ranges::none_of(coverage, [](const CoverageRow& row) { return row.not_tested > 0; })) return "";
  if (std::ranges::none_of(coverage,
                           [](const CoverageRow& row) { return row.passed > 0 && row.part != "inventory"; }))
    return "Sign nothing off yet: only the inventory was checked. The table says what each other test needs.";
  return "No part that was tested needs repair. If the others matter, the table says what each needs.";
}

}  // namespace

Signoff::Signoff(const record::RunRecord& run)
    : record(&run), losses(run.settings), models(record::models_of(run)) {
  diagnosis.thresholds = losses.all();
  diagnosis.thresholds.merge(threshold::all());
  diagnosis.thresholds.merge(link_rules(losses).all());
}

void Signoff::note(const char* part, const std::string& host, const std::string& device,
                   const std::string& why_untested, bool needed) {
  missed_.erase({part, host, device});
  if (needed) missed_.insert({part, host, device});
  PartRow& row = parts_[{part, host, device}];
  if (row.status != "fail")
    row = {.part = part,
           .host = host,
           .device = device,
           .status = why_untested.empty() ? "pass" : "not_tested",
           .reason = why_untested};
}

std::optional<record::Finding> Signoff::incompleteness() const {
  const std::vector<std::string> waived = base::split(record::text_of(record->settings, "waived"), ',');
  std::vector<std::string> kinds;
  std::vector<std::string> sentences;
  double count = 0;
  for (const char* kind : kParts) {
    std::vector<const PartRow*> rows;
    std::set<std::string> hosts;
    for (const auto& key : missed_) {
      if (key[0] != kind || parts_.at(key).status != "not_tested" || std::ranges::count(waived, kind) > 0)
        continue;
      rows.push_back(&parts_.at(key));
      if (!key[1].empty()) hosts.insert(key[1]);
    }
    if (rows.empty()) continue;
    count += static_cast<double>(rows.size());
    kinds.emplace_back(kind);
    sentences.push_back(fmt::format("{}{} ({}{}{})", kind,
                                    hosts.empty() ? "" : " on " + base::host_list({hosts.begin(), hosts.end()}),
                                    rows[0]->device, rows[0]->device.empty() ? "" : ": ", rows[0]->reason));
  }
  if (kinds.empty()) return std::nullopt;
  const std::string claim = fmt::format("Not all the hardware was tested: {}.", base::join(sentences, "; "));
  const std::string waiver = fmt::format("To sign off without that, add --waive {}.", base::join(kinds, ","));
  return record::Finding{.kind = "incomplete",
                         .severity = Severity::fail,
                         .text = claim + " " + waiver,
                         .part = record::Part::measurement,
                         .scope = record::Scope::job,
                         .figures = {{"untested_parts", count}},
                         .claim = base::word_count(claim) < record::kMostAnswerWords
                                      ? claim
                                      : fmt::format("Not all the hardware was tested: {}. The table says why.",
                                                    base::join(kinds, ", ")),
                         .advice = "Put right what kept it from being tested, and run this again. " + waiver};
}

void Signoff::add(const char* part, record::Finding finding) {
  const bool whole_kind = finding.hosts.empty() && finding.switch_name.empty();
  const std::string device = !finding.hosts.empty() || whole_kind ? finding.device
                             : finding.part == record::Part::uplink && !finding.device.empty()
                                 ? finding.switch_name + " " + finding.device
                                 : finding.switch_name;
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
  health::identify_gpus(*record, diagnosis);
  std::vector<record::Finding>& findings = diagnosis.findings;
  std::ranges::stable_sort(findings, std::greater(), &record::Finding::severity);
  std::vector<PartRow> parts;
  parts.reserve(parts_.size());
  for (const auto& entry : parts_) parts.push_back(entry.second);
  const std::vector<CoverageRow> coverage = coverage_of(parts);
  const auto failures =
      static_cast<std::size_t>(std::ranges::count(findings, Severity::fail, &record::Finding::severity));
  totals.exclude = base::host_list(hosts_to_exclude());
  std::optional<record::Finding> gap =
      record->status == record::run_status::kComplete ? incompleteness() : std::nullopt;
  // A fault often leaves other parts untested, and it comes first.
  if (gap && failures > 0) gap->severity = Severity::warn;
  if (gap) findings.insert(findings.begin() + static_cast<std::ptrdiff_t>(failures), *gap);
  if (failures > 0) {
    totals.result = "fail";
    diagnosis.headline = "FAIL: " + record::failure_line(findings);
  } else if (record->status != record::run_status::kComplete) {
    totals.result = "incomplete";
    diagnosis.headline = "INCOMPLETE: the job did not finish, so nothing is signed off.";
  } else if (gap) {
    totals.result = "incomplete";
    diagnosis.headline = "INCOMPLETE: " + gap->claim;
  } else {
    totals.result = "pass";
    diagnosis.headline = pass_sentence(models.size(), diagnosis, coverage);
    diagnosis.detail = rates_sentence(diagnosis);
    if (std::ranges::count(findings, Severity::warn, &record::Finding::severity) == 0)
      diagnosis.next_step = advice_on_gaps(coverage);
  }
  diagnosis.tables.insert({{"signoff", record::to_table(std::vector{totals})},
                           {"coverage", record::to_table(coverage)},
                           {"parts", record::to_table(parts)},
                           {"actions", record::to_table(health::actions_for(
                                           diagnosis, record::text_of(record->settings, "results_file")))}});
  diagnosis.single_rows.insert("signoff");
}

}  // namespace stallmap::validate
