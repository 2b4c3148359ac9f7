#include "io/bench/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "io/bench/judge/rates.hpp"
#include "io/bench/judge/thresholds.hpp"
#include "record/lead.hpp"

namespace stallmap::bench {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
namespace name = io_probe;

std::string rate_text(double bytes_per_s) {
  return base::format_size(bytes_per_s) + "/s";
}

void add_node_findings(const AccessRates& rates, const std::string& access,
                       std::vector<record::Finding>& findings) {
  std::vector<std::string> slow;
  std::vector<std::string> short_of_cpu;
  double least = 1;
  for (const NodeRateRow& node : rates.nodes) {
    if (node.cpu_share >= threshold::kCpuBound) {
      short_of_cpu.push_back(node.host);
    } else if (node.of_median < threshold::kSlowNode &&
               rates.repetitions.front().total_seconds >= threshold::kLeastSeconds) {
      slow.push_back(node.host);
      least = std::min(least, node.of_median);
    }
  }
  // Beside nodes that read from their caches, one that does not is not slow.
  if (!slow.empty() && !(rates.summary.cached_fraction > threshold::kMostCached)) {
    findings.push_back(
        {.kind = "slow_storage",
         .severity = Severity::warn,
         .text = fmt::format("{} can {} at only {} of the median node's speed. A slow path to the storage, an "
                             "unequal share of a busy server, or other jobs could explain it.",
                             base::host_list(slow), access, base::format_ratio(least)),
         .hosts = slow,
         .part = Part::storage,
         .scope = Scope::host,
         .figures = {{"of_typical_ratio", least}}});
  }
  if (short_of_cpu.empty()) return;
  findings.push_back(
      {.kind = "cpu_bound",
       .severity = Severity::info,
       .text = fmt::format("On {} the {}s used all their CPU, so the storage may be faster than this. "
                           "Try a larger -t, or more ranks or --threads on more cores.",
                           base::host_list(short_of_cpu), access),
       .part = Part::measurement,
       .scope = Scope::job});
}

void add_method_findings(const record::RunRecord& record, const AccessRates& rates, const std::string& access,
                         std::vector<record::Finding>& findings) {
  const AccessSummaryRow& summary = rates.summary;
  const bool cold = record::text_of(record.settings, "cache") == "cold";
  const auto warn = [&](const char* kind, const std::string& text, std::map<std::string, double> figures = {}) {
    findings.push_back({.kind = kind,
                        .severity = Severity::warn,
                        .text = text,
                        .part = Part::measurement,
                        .scope = Scope::job,
                        .figures = std::move(figures)});
  };
  if (record::text_of(record.settings, "api") == "CUFILE" && summary.path != "direct") {
    warn("not_gpudirect",
         summary.path == "unknown"
             ? fmt::format("cuFile does not say whether its {}s were direct; that needs version 1.15 or later.",
                           access)
             : fmt::format("cuFile's {}s went through host memory, in its compatibility mode. Check nvidia-fs "
                           "and the file system with gdscheck -p.",
                           access));
  }
  if (access == name::kWrite) {
    if (summary.path == "buffered" && record::number_of(record.settings, "fsync") != 1)
      warn("cached_writes",
           "The writes may have reached only the page cache. To time the storage itself, add -e or "
           "--posix.odirect.");
    return;
  }
  if (cold && summary.cached_fraction > threshold::kMostCached) {
    warn("cached_reads",
         fmt::format("Memory served {} of the reads, so this is not the storage's rate.",
                     base::format_percent(summary.cached_fraction)),
         {{"cached_fraction", summary.cached_fraction}});
  } else if (cold && std::isnan(summary.cached_fraction)) {
    warn("cache_unproven",
         "The file was dropped from the cache, but this file system gives no proof that the reads missed it. "
         "To be sure, add --posix.odirect.");
  }
  double holes = 0;
  for (const PhaseRow& row : rates.ranks) holes = std::fmax(holes, row.hole_fraction);
  if (holes > threshold::kMostHoles) {
    warn("sparse_file",
         fmt::format("Up to {} of a file takes no space. Holes and compressed data are read "
                     "faster than the storage could deliver them.",
                     base::format_percent(holes)),
         {{"hole_fraction", holes}});
  }
}

std::string sentence(const AccessRates& rates, const std::string& access) {
  const AccessSummaryRow& summary = rates.summary;
  const std::string cached =
      access == name::kWrite || summary.path == "s3" ? ""
      : std::isnan(summary.cached_fraction)          ? ", though some of it may have come from the page cache"
      : summary.cached_fraction == 0
          ? ", none of it from the page cache"
          : fmt::format(", {} of it from the page cache", base::format_percent(summary.cached_fraction));
  return fmt::format("{} {}{}{}.", access == name::kWrite ? "Wrote" : "Read",
                     summary.at_least == 1 ? "at the CPU's limit of " : "", rate_text(summary.bytes_per_s),
                     cached);
}

}  // namespace

record::Diagnosis diagnose_io(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = threshold::all();
  std::vector<AccessRow> repetitions;
  std::vector<NodeRateRow> nodes;
  std::vector<RateOverTimeRow> over_time;
  std::vector<std::string> sentences;
  for (const std::string access : {name::kWrite, name::kRead}) {
    const AccessRates rates(record, access);
    diagnosis.tables[access] =
        record::to_table(rates.ranks.empty() ? std::vector<AccessSummaryRow>{} : std::vector{rates.summary});
    diagnosis.single_rows.insert(access);
    if (rates.ranks.empty()) continue;
    repetitions.insert(repetitions.end(), rates.repetitions.begin(), rates.repetitions.end());
    nodes.insert(nodes.end(), rates.nodes.begin(), rates.nodes.end());
    over_time.insert(over_time.end(), rates.over_time.begin(), rates.over_time.end());
    sentences.push_back(sentence(rates, access));
    add_node_findings(rates, access, diagnosis.findings);
    add_method_findings(record, rates, access, diagnosis.findings);
    data::RequestCounts requests;
    for (const PhaseRow& row : rates.ranks) requests.add(row);
    std::ranges::copy(access == name::kWrite
                          ? data::retry_findings(requests, "write to")
                          : data::read_findings(requests, static_cast<double>(rates.summary.bytes)),
                      std::back_inserter(diagnosis.findings));
  }
  std::stable_sort(repetitions.begin(), repetitions.end(),
                   [](const auto& one, const auto& other) { return one.iteration < other.iteration; });
  diagnosis.tables.insert({{"repetitions", record::to_table(repetitions)},
                           {"node_rates", record::to_table(nodes)},
                           {"over_time", record::to_table(over_time)}});
  if (const auto slow = std::ranges::find(diagnosis.findings, "slow_storage", &record::Finding::kind);
      slow != diagnosis.findings.end())
    sentences.push_back(base::host_list(slow->hosts) + " fell well behind the other nodes.");
  record::lead_with(sentences, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::bench
