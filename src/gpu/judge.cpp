#include "gpu/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "gpu/judge/thresholds.hpp"
#include "record/gpu_health.hpp"
#include "record/outliers.hpp"

namespace stallmap::gpu {
namespace {

namespace name = gpu_probe;
using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;
using Results = std::vector<GpuResultRow>;

record::Standing standing_of(const GpuResultRow& row) {
  return record::standing_against(record::Measure::rate, row.value, row.fleet_median);
}

/// The sweeps are short and describe the model. Only these are long enough to judge one GPU by.
bool is_judged(const GpuResultRow& row) {
  return row.probe == name::kStream || row.test == "sustained";
}

std::string label_of(const GpuResultRow& row) {
  return row.test == "sustained" ? "GEMM in " + row.probe.substr(std::string_view(name::kGemm).size())
                                 : "STREAM " + row.test;
}

/// For each device that has a row which `wanted` accepts, the one furthest below the fleet's median.
template <class Wanted>
std::map<std::pair<std::string, std::string>, GpuResultRow> worst_rows(const Results& results,
                                                                       const Wanted& wanted) {
  std::map<std::pair<std::string, std::string>, GpuResultRow> worst;
  for (const GpuResultRow& row : results) {
    if (!wanted(row)) continue;
    GpuResultRow& kept = worst.try_emplace({row.host, row.device}, row).first->second;
    if (standing_of(row).below(standing_of(kept).ratio)) kept = row;
  }
  return worst;
}

void add_slow_gpus(const record::RunRecord& record, const Results& results, std::vector<Finding>& findings) {
  const auto gpus = worst_rows(results, is_judged);
  std::map<std::string, record::GpuEvidence> evidence;
  for (const record::RankRow& rank : record::from_table<record::RankRow>(record.ranks)) {
    const auto found = gpus.find({rank.host, rank.gpu_uuid});
    if (found == gpus.end() || !standing_of(found->second).below(threshold::kGpuWarn)) continue;
    const GpuResultRow& row = found->second;
    const record::Standing standing = standing_of(row);
    const auto& telemetry = evidence.try_emplace(row.probe, record, row.probe).first->second;
    findings.push_back({.kind = "slow_gpu",
                        .severity = standing.below(threshold::kGpuFail) ? Severity::fail : Severity::warn,
                        .text = fmt::format("{} on {} runs at {:.2f} of its peers' median. {}", label_of(row),
                                            record::gpu_label(rank), standing.ratio,
                                            telemetry.sentence(static_cast<std::size_t>(rank.rank))),
                        .hosts = {row.host},
                        .device = row.device,
                        .part = Part::gpu,
                        .scope = Scope::device,
                        .ranks = {static_cast<int>(rank.rank)},
                        .figures = {{"of_typical_ratio", standing.ratio}}});
  }
}

/// A busy neighbour slows one short test. A slow memory slows all four.
void add_slow_memories(const Results& results, std::vector<Finding>& findings) {
  std::map<std::pair<std::string, std::string>, double> best;
  for (const GpuResultRow& row : results) {
    if (row.probe != name::kHostStream) continue;
    double& ratio = best[{row.host, row.device}];
    ratio = std::max(ratio, standing_of(row).ratio);
  }
  for (const auto& [memory, ratio] : best) {
    if (ratio >= threshold::kHostWarn) continue;
    findings.push_back(
        {.kind = "slow_memory",
         .severity = Severity::warn,
         .text = fmt::format("STREAM in the host memory of {} ({}) runs at {:.2f} of its peers' median "
                             "at best. Other jobs' load could explain it.",
                             memory.first, memory.second, ratio),
         .hosts = {memory.first},
         .device = memory.second,
         .part = Part::memory,
         .scope = Scope::device,
         .figures = {{"of_typical_ratio", ratio}}});
  }
}

void add_shortfalls(const record::RunRecord& record, const Results& results, std::vector<Finding>& findings) {
  std::set<std::pair<std::string, std::string>> told;
  for (const GpuResultRow& row : results) {
    const double least =
        row.probe == name::kStream ? threshold::kLeastOfMemoryPeak : threshold::kLeastOfGemmPeak;
    if (!is_judged(row) || !(row.fleet_median < least * row.peak) || !told.emplace(row.model, row.probe).second)
      continue;
    const auto ranks = record::from_table<record::RankRow>(record.ranks);
    const auto first = std::find_if(ranks.begin(), ranks.end(),
                                    [&](const record::RankRow& rank) { return rank.gpu_uuid == row.device; });
    findings.push_back(
        {.kind = "below_peak",
         .severity = Severity::warn,
         .text = fmt::format(
             "{} on the median {} reaches only {} of its theoretical peak. Of the first such GPU: {}",
             label_of(row), row.model, base::format_percent(row.fleet_median / row.peak),
             record::GpuEvidence(record, row.probe).clocks(static_cast<std::size_t>(first - ranks.begin()))),
         .part = Part::gpu,
         .scope = Scope::job,
         .figures = {{"of_peak_fraction", row.fleet_median / row.peak}}});
  }
}

void add_untested(const record::RunRecord& record, const Results& results, std::vector<Finding>& findings) {
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  std::map<std::string, std::int64_t> visible;
  if (const record::ProbeRecord* hardware = record.find_probe(name::kHardware)) {
    for (const GpuSpecRow& gpu : record::from_table<GpuSpecRow>(hardware->table("gpus"))) {
      std::int64_t& most = visible[ranks.at(static_cast<std::size_t>(gpu.rank)).host];
      most = std::max(most, gpu.visible_gpus);
    }
  }
  std::map<std::string, std::int64_t> numa_tested;
  for (const GpuResultRow& row : results)
    numa_tested[row.host] += row.probe == name::kHostStream && row.test == "triad" ? 1 : 0;
  std::vector<std::string> spare_gpus;
  std::vector<std::string> spare_numa;
  for (const record::NodeRow& node : record::from_table<record::NodeRow>(record.nodes)) {
    if (visible[node.host] > node.ranks) spare_gpus.push_back(node.host);
    if (numa_tested[node.host] > 0 && numa_tested[node.host] < node.numa_nodes) spare_numa.push_back(node.host);
  }
  if (!spare_gpus.empty()) {
    findings.push_back(
        {.kind = "not_tested",
         .severity = Severity::warn,
         .text = fmt::format("Some GPUs of {} had no rank and were not tested; start one rank for each.",
                             base::host_list(spare_gpus)),
         .part = Part::measurement,
         .scope = Scope::job});
  }
  if (!spare_numa.empty()) {
    findings.push_back(
        {.kind = "not_tested",
         .severity = Severity::info,
         .text = fmt::format("Some NUMA nodes of {} hold none of the job's CPUs and were not tested.",
                             base::host_list(spare_numa)),
         .part = Part::measurement,
         .scope = Scope::job});
  }
  if (const std::string caveat = record::text_of(record.settings, "device_caveat"); !caveat.empty()) {
    findings.push_back({.kind = "no_gpu_visible",
                        .severity = Severity::warn,
                        .text = fmt::format("No GPU was tested: {}.", caveat),
                        .part = Part::measurement,
                        .scope = Scope::job});
  }
}

std::string headline(const record::RunRecord& record, const Results& results,
                     const std::vector<Finding>& findings) {
  if (record.status != record::run_status::kComplete)
    return "The probes did not all finish, so no GPU has passed.";
  const auto gpus = worst_rows(results, is_judged);
  if (gpus.empty()) return "No GPU was tested, only host memory.";
  std::set<std::string> faulty;
  std::set<std::string> hosts;
  for (const auto& list : {findings, record::gpu_health_findings(record)}) {
    for (const Finding& finding : list) {
      const bool of_gpu = finding.part == Part::gpu || finding.part == Part::gpu_link;
      if (finding.severity == Severity::info || !of_gpu || finding.scope != Scope::device) continue;
      faulty.insert(finding.hosts.front() + finding.device);
      hosts.insert(finding.hosts.front());
    }
  }
  const std::string tested = base::counted(gpus.size(), "GPU");
  if (!faulty.empty()) {
    return fmt::format("{} of {} {} slow or faulty, on {}.", faulty.size(), tested,
                       faulty.size() == 1 ? "is" : "are", base::host_list({hosts.begin(), hosts.end()}));
  }
  const bool short_of_peak = std::any_of(findings.begin(), findings.end(),
                                         [](const Finding& finding) { return finding.kind == "below_peak"; });
  return fmt::format(
      "{} gave right results{}{}.", tested,
      gpus.size() > 1 ? ", and none is slower than its like peers" : ", with no peer to be compared with",
      short_of_peak ? ", but the rates fall well short of the hardware's" : "");
}

}  // namespace

record::Diagnosis diagnose_gpu(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = threshold::all();
  const Results results = gpu_results(record);
  add_slow_gpus(record, results, diagnosis.findings);
  add_slow_memories(results, diagnosis.findings);
  add_shortfalls(record, results, diagnosis.findings);
  add_untested(record, results, diagnosis.findings);
  diagnosis.tables = {{"results", record::to_table(results)},
                      {"roofline", record::to_table(rooflines(record, results))}};
  if (record::number_of(record.settings, "dry_run") != 1)
    diagnosis.headline = headline(record, results, diagnosis.findings);
  return diagnosis;
}

}  // namespace stallmap::gpu
