#include "io/bench/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "io/bench/judge/rates.hpp"

namespace stallmap::bench {
namespace {

using record::Severity;
namespace name = io_probe;

constexpr double kSlowNode = 0.8;
constexpr double kMostCached = 0.05;
/// Nodes are not compared by less.
constexpr double kLeastSeconds = 0.5;

std::string rate_text(double bytes_per_s) {
  return base::format_size(bytes_per_s) + "/s";
}

void add_node_findings(const AccessRates& rates, const std::string& access,
                       std::vector<record::Finding>& findings) {
  std::vector<std::string> slow;
  std::vector<std::string> short_of_cpu;
  double least = 1;
  for (const NodeRateRow& node : rates.nodes) {
    if (node.cpu_share >= kCpuBoundShare) {
      short_of_cpu.push_back(node.host);
    } else if (node.of_median < kSlowNode && rates.repetitions.front().total_seconds >= kLeastSeconds) {
      slow.push_back(node.host);
      least = std::min(least, node.of_median);
    }
  }
  // Beside nodes that read from their caches, one that does not is not slow.
  if (!slow.empty() && !(rates.summary.cached_fraction > kMostCached)) {
    findings.push_back(
        {"slow_storage", Severity::warn,
         fmt::format("{} can {} at only {:.2f} of the median node's rate. A slow path to the storage, an "
                     "unequal share of a busy server, or other jobs could explain it.",
                     base::host_list(slow), access, least),
         slow});
  }
  if (short_of_cpu.empty()) return;
  findings.push_back({"cpu_bound", Severity::info,
                      fmt::format("On {} the {}s used all their CPU, so the storage may be faster than this. "
                                  "Try a larger -t, or more ranks or --threads on more cores.",
                                  base::host_list(short_of_cpu), access)});
}

void add_method_findings(const record::RunRecord& record, const AccessRates& rates, const std::string& access,
                         std::vector<record::Finding>& findings) {
  const AccessSummaryRow& summary = rates.summary;
  const bool cold = record::text_of(record.settings, "cache") == "cold";
  if (record::text_of(record.settings, "api") == "CUFILE" && summary.path != "direct") {
    findings.push_back(
        {"not_gpudirect", Severity::warn,
         summary.path == "unknown"
             ? fmt::format("cuFile does not say whether its {}s were direct; that takes version 1.15 or later.",
                           access)
             : fmt::format("cuFile's {}s went through host memory, in its compatibility mode. Check nvidia-fs "
                           "and the file system with gdscheck -p.",
                           access)});
  }
  if (access == name::kWrite) {
    if (summary.path == "buffered" && record::number_of(record.settings, "fsync") != 1)
      findings.push_back(
          {"cached_writes", Severity::warn,
           "The writes may have reached only the page cache; -e or --posix.odirect times the storage."});
    return;
  }
  if (cold && summary.cached_fraction > kMostCached) {
    findings.push_back({"cached_reads", Severity::warn,
                        fmt::format("Memory served {} of the reads, so this is not the storage's rate.",
                                    base::format_percent(summary.cached_fraction))});
  } else if (cold && std::isnan(summary.cached_fraction)) {
    findings.push_back({"cache_unproven", Severity::warn,
                        "The file was evicted, but on this file system nothing proves that the reads were "
                        "cold; --posix.odirect does."});
  }
  double holes = 0;
  for (const PhaseRow& row : rates.ranks) holes = std::fmax(holes, row.hole_fraction);
  if (holes > kMostCached)
    findings.push_back({"sparse_file", Severity::warn,
                        fmt::format("Up to {} of a file takes no space. Holes and compressed data are read "
                                    "faster than the storage could deliver them.",
                                    base::format_percent(holes))});
}

std::string sentence(const AccessRates& rates, const std::string& access) {
  const AccessSummaryRow& summary = rates.summary;
  const std::string cached =
      access == name::kWrite ? ""
      : std::isnan(summary.cached_fraction)
          ? ", with the cache's share unproven"
          : fmt::format(", {} of it from the page cache", base::format_percent(summary.cached_fraction));
  return fmt::format("{} {}{}{}.", access == name::kWrite ? "Wrote" : "Read",
                     summary.at_least == 1 ? "at the CPU's limit of " : "", rate_text(summary.bytes_per_s),
                     cached);
}

}  // namespace

record::Diagnosis diagnose_io(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = {{"slow_node", kSlowNode},
                          {"most_cached", kMostCached},
                          {"cpu_bound", kCpuBoundShare},
                          {"least_seconds", kLeastSeconds}};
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
  }
  std::stable_sort(repetitions.begin(), repetitions.end(),
                   [](const auto& one, const auto& other) { return one.iteration < other.iteration; });
  diagnosis.tables.insert({{"repetitions", record::to_table(repetitions)},
                           {"node_rates", record::to_table(nodes)},
                           {"over_time", record::to_table(over_time)}});
  diagnosis.headline = base::join(sentences, " ");
  return diagnosis;
}

}  // namespace stallmap::bench
