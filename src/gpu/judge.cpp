#include "gpu/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "gpu/judge/thresholds.hpp"
#include "health/judge.hpp"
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
  return row.test == "sustained"
             ? "Matrix multiplication in " + row.probe.substr(std::string_view(name::kGemm).size())
             : "The memory test STREAM " + row.test;
}

Severity severity_under(double ratio, double warn, double fail) {
  return ratio < fail ? Severity::fail : ratio < warn ? Severity::warn : Severity::info;
}

struct Slowness {
  Severity severity = Severity::info;
  GpuResultRow worst;
};

/// For each GPU that was tested, by host and UUID.
std::map<std::pair<std::string, std::string>, Slowness> slowness_of(const Results& results) {
  std::map<std::tuple<std::string, std::string, bool>, Results> kinds;
  const auto like = [](const GpuResultRow& row) {
    return std::tuple(row.host, row.model, row.probe, row.test, row.parameter);
  };
  std::map<decltype(like(GpuResultRow{})), double> fastest;
  for (const GpuResultRow& row : results) fastest[like(row)] = std::fmax(fastest[like(row)], row.value);
  for (GpuResultRow row : results) {
    // No sound GPU is that far ahead of its model, so most are slow.
    if (row.fleet_median < threshold::kOneTestFail * fastest[like(row)]) row.fleet_median = fastest[like(row)];
    if (is_judged(row)) kinds[{row.host, row.device, row.probe == name::kStream}].push_back(row);
  }
  std::map<std::pair<std::string, std::string>, Slowness> gpus;
  for (auto& [key, rows] : kinds) {
    std::ranges::sort(rows, {}, [](const GpuResultRow& row) { return std::fmin(standing_of(row).ratio, 1); });
    const double second = standing_of(rows.at(std::min<std::size_t>(1, rows.size() - 1))).ratio;
    const Severity severity = standing_of(rows[0]).below(threshold::kOneTestFail) ? Severity::fail
                              : std::get<2>(key)
                                  ? severity_under(second, threshold::kMemoryWarn, threshold::kMemoryFail)
                                  : gemm_severity(second);
    Slowness& own = gpus[{std::get<0>(key), std::get<1>(key)}];
    if (severity > own.severity) own = {severity, rows[0]};
  }
  return gpus;
}

void add_slow_gpus(const record::RunRecord& record, const Results& results, std::vector<Finding>& findings) {
  const auto gpus = slowness_of(results);
  std::map<std::string, record::GpuEvidence> evidence;
  for (const record::RankRow& rank : record::from_table<record::RankRow>(record.ranks)) {
    const auto found = gpus.find({rank.host, rank.gpu_uuid});
    if (found == gpus.end() || found->second.severity == Severity::info) continue;
    const GpuResultRow& row = found->second.worst;
    const record::Standing standing = standing_of(row);
    const auto& telemetry = evidence.try_emplace(row.probe, record, row.probe).first->second;
    findings.push_back(
        {.kind = "slow_gpu",
         .severity = found->second.severity,
         .text = fmt::format("{} on {} runs at only {} of the speed of similar GPUs.", label_of(row),
                             record::gpu_label(rank), base::format_ratio(standing.ratio)),
         .hosts = {row.host},
         .device = row.device,
         .part = Part::gpu,
         .scope = Scope::device,
         .ranks = {static_cast<int>(rank.rank)},
         .figures = {{"of_typical_ratio", standing.ratio}}});
    findings.back().explain(telemetry.sentence(static_cast<std::size_t>(rank.rank)));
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
    findings.push_back({.kind = "slow_memory",
                        .severity = Severity::warn,
                        .text = fmt::format("The host memory of {} ({}) reaches only {} of the bandwidth on "
                                            "similar nodes. Other jobs' load could explain it.",
                                            memory.first, memory.second, base::format_ratio(ratio)),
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
    const bool capped = row.probe.ends_with("fp8") || row.model.ends_with("L40S");
    const double least = row.probe == name::kStream ? threshold::kLeastOfMemoryPeak
                         : capped                   ? threshold::kLeastOfCappedPeak
                                                    : threshold::kLeastOfGemmPeak;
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
  const auto gpus = slowness_of(results);
  if (gpus.empty()) return "No GPU was tested, only host memory.";
  std::set<std::string> faulty;
  std::set<std::string> hosts;
  for (const Finding& finding : findings) {
    const bool of_gpu = finding.part == Part::gpu || finding.part == Part::gpu_link;
    if (finding.severity == Severity::info || !of_gpu || finding.scope != Scope::device) continue;
    faulty.insert(finding.hosts.front() + finding.device);
    hosts.insert(finding.hosts.front());
  }
  const std::string tested = base::counted(gpus.size(), "GPU");
  if (!faulty.empty()) {
    return fmt::format("{} of {} {} slow or faulty, on {}.", faulty.size(), tested,
                       faulty.size() == 1 ? "is" : "are", base::host_list({hosts.begin(), hosts.end()}));
  }
  const bool short_of_peak = std::any_of(findings.begin(), findings.end(),
                                         [](const Finding& finding) { return finding.kind == "below_peak"; });
  return fmt::format("{} gave right results{}{}.", tested,
                     gpus.size() > 1 ? ", and none is slower than the others of its model"
                                     : ", but had no other GPU to be compared with",
                     short_of_peak ? "; the rates fall well short of the hardware's peak" : "");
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
  return diagnosis;
}

record::Diagnosis diagnose_gpu_and_health(const record::RunRecord& record) {
  record::Diagnosis diagnosis = diagnose_gpu(record);
  health::add_gpu_findings(record, health::Reach::job_gpus, diagnosis);
  health::identify_gpus(record, diagnosis);
  if (record::number_of(record.settings, "dry_run") == 1) return diagnosis;
  const Results results = record::rows_of<GpuResultRow>(diagnosis, "results");
  diagnosis.headline = headline(record, results, diagnosis.findings);
  if (record.status == record::run_status::kComplete && slowness_of(results).empty() &&
      std::ranges::count(diagnosis.findings, Severity::fail, &Finding::severity) == 0)
    diagnosis.next_step =
        "To test GPUs, run this on a node that has them, and ask Slurm for them with --gpus-per-node.";
  return diagnosis;
}

bool probes_finished(const record::RunRecord& record) {
  return record.find_probe(name::kStream) != nullptr &&
         std::ranges::all_of(record.probes, [](const record::ProbeRecord& probe) {
           return !probe.name.starts_with(name::kGemm) || probe.status == record::probe_status::kPassed ||
                  probe.status == record::probe_status::kSkipped;
         });
}

Severity gemm_severity(double of_typical) {
  return severity_under(of_typical, threshold::kGpuWarn, threshold::kGpuFail);
}

}  // namespace stallmap::gpu
