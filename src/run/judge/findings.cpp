#include "run/judge/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "attribution/judge/hosts.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/gpu_health.hpp"
#include "run/judge/rates.hpp"
#include "run/judge/thresholds.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

using record::Finding;
using record::Part;
using record::Severity;

void add_input_findings(const RunEvidence& evidence, std::vector<Finding>& findings) {
  const record::Attributes& settings = evidence.record->settings;
  if (record::number_of(settings, "gpu_rate_is_input") == 1) {
    const double seconds = record::number_of(settings, "step_seconds");
    const std::string step = base::format_duration(base::Seconds(seconds));
    findings.push_back(
        {.kind = "gpu_rate_is_input",
         .text = evidence.emulated
                     ? fmt::format("No GPU ran. Each step was a wait of {}, so the GPUs' speed is assumed, and "
                                   "not measured. Set your model's with --step-time.",
                                   step)
                     : fmt::format("The GPUs ran stand-in work, sized to take {} a step, so your model's speed "
                                   "is assumed, and not measured. Set it with --step-time.",
                                   step),
         .part = Part::measurement,
         .figures = {{"step_seconds", seconds}}});
  }
  if (const std::string caveat = record::text_of(settings, "device_caveat"); !caveat.empty()) {
    findings.push_back({.kind = "no_gpu_visible",
                        .severity = Severity::warn,
                        .text = fmt::format("The device is emulated: {}.", caveat),
                        .part = Part::settings});
  }
  if (evidence.parameter(workload::kDataProbe, "synthetic") == 1) {
    findings.push_back({.kind = "synthetic_data",
                        .text = "The samples are synthetic, in a scratch folder, so the read rate is that of "
                                "the scratch disk. Give --data to measure your own storage.",
                        .part = Part::data});
  }
}

void add_cache_finding(const RunEvidence& evidence, std::vector<Finding>& findings) {
  if (evidence.fetch.empty()) return;
  if (evidence.read_method == "memory") {
    findings.push_back(
        {.kind = "data_in_memory",
         .text = "The data is on a file system held in memory, so the read rate is not that of a disk.",
         .part = Part::measurement});
  } else if (evidence.read_method == "cached") {
    findings.push_back(
        {.kind = "cached_reads",
         .text = "Reads went through the page cache, as asked, so the read rate is not that of the storage.",
         .part = Part::measurement});
  } else if (std::isnan(evidence.cached_fraction)) {
    findings.push_back(
        {.kind = "cache_unproven",
         .severity = Severity::warn,
         .text =
             "This file system gives no proof that reads missed its cache, so the read rate may be too high.",
         .part = Part::measurement});
  } else if (evidence.cached_fraction > run_threshold::kNotableCached) {
    findings.push_back({.kind = "cached_reads",
                        .severity = Severity::warn,
                        .text = fmt::format("The page cache served {} of the bytes read, so the read rate is "
                                            "too high; use more data, on a file system that allows direct I/O.",
                                            base::format_percent(evidence.cached_fraction)),
                        .part = Part::measurement,
                        .figures = {{"cached_fraction", evidence.cached_fraction}}});
  }
  const double files = evidence.samples();
  double reads = 0;
  for (const auto* rows : {&evidence.fetch, &evidence.pipeline_reads}) {
    for (const data::FetchRow& row : *rows) reads += static_cast<double>(row.files);
  }
  if (evidence.read_method == "memory" || evidence.read_method == "cached" ||
      evidence.parameter(workload::kDataProbe, "synthetic") == 1 ||
      record::number_of(evidence.record->settings, "cached_share") > attribution::threshold::kMostCached)
    return;
  const double shards = evidence.parameter(workload::kDataProbe, "files");
  if (const auto readers =
          static_cast<double>(evidence.fetch.size()) * static_cast<double>(evidence.fetch[0].threads);
      files > shards && readers > shards) {
    findings.push_back({.kind = "few_shards",
                        .text = fmt::format("{} shared {}, so some read the same bytes at once, and a cache in "
                                            "the storage itself may make the read rate too high.",
                                            base::counted(readers, "reader"), base::counted(shards, "file")),
                        .part = Part::data,
                        .figures = {{"readers", readers}, {"files", shards}}});
  }
  if (reads > run_threshold::kWrappedReads * files) {
    findings.push_back({.kind = "data_wrapped",
                        .text = fmt::format("Each file was read about {} times, so a cache in the storage "
                                            "itself may make the read rate too high.",
                                            base::format_number(std::round(reads / files))),
                        .part = Part::data,
                        .figures = {{"reads_per_file", reads / files}}});
  }
}

std::string trial_in_words(std::string trial) {
  if (trial == run_probe::kFetchNetwork) return "reads and the all-reduce together";
  if (trial == run_probe::kOverlapped) return "the step with overlap";
  if (trial == run_probe::kLinks) return "each node's link";
  std::ranges::replace(trial, '_', ' ');
  return trial;
}

void add_cpu_findings(const RunEvidence& evidence, std::vector<Finding>& findings) {
  if (const std::vector<int> ranks = attribution::ranks_bound_to_one_core(evidence.nodes, evidence.ranks);
      !ranks.empty()) {
    const std::vector<std::string> hosts = attribution::hosts_of(evidence.ranks, ranks);
    findings.push_back(
        {.kind = "cpu_binding",
         .severity = Severity::warn,
         .text = fmt::format(
             "Ranks on {} are bound to one core each, which all their threads share. The cure is a flag: "
             "srun --cpus-per-task=N, or mpirun --bind-to none.",
             base::host_list(hosts)),
         .hosts = hosts,
         .part = Part::settings,
         .scope = record::Scope::host,
         .ranks = ranks});
  }
  const std::vector<double> threads =
      base::each(evidence.prep, [](const stages::PrepRow& row) { return static_cast<double>(row.threads); });
  if (std::isnan(evidence.workers) && attribution::has_idle_cpus(evidence.ranks, threads)) {
    const double cpus = evidence.ranks.front().cpu_allowance;
    findings.push_back(
        {.kind = "few_prep_threads",
         .text = fmt::format("Prep ran on {}, though a rank has {}.", base::counted(threads.front(), "thread"),
                             base::counted(cpus, "CPU")),
         .part = Part::settings,
         .figures = {{"threads", threads.front()}, {"cpus", cpus}}});
  }
}

}  // namespace

double memory_share(const RunEvidence& evidence) {
  const double compute =
      record::typical_of(record::Measure::cost, batch_seconds_alone(evidence, record::Resource::gpu));
  return std::min(evidence.parameter(run_probe::kGpu, "memory_seconds") /
                      std::min(compute, evidence.pipeline.value().step_seconds),
                  1.0);
}

Finding gpu_bound_finding(const RunEvidence& evidence) {
  const double share = memory_share(evidence);
  Finding finding{
      .kind = "gpu_bound",
      .text = fmt::format("Memory-bound kernels take {} of the GPU's step, and matrix products the rest.",
                          base::format_percent(share)),
      .part = Part::gpu,
      .figures = {{"memory_bound_fraction", share}}};
  const record::GpuEvidence telemetry(*evidence.record, run_probe::kPipeline);
  if (const record::TelemetryRow* row = telemetry.row(0);
      row != nullptr && !std::isnan(row->dram_activity + row->tensor_activity)) {
    finding.text +=
        fmt::format(" The first GPU's memory was {} busy, and its tensor cores {}.",
                    base::format_percent(row->dram_activity), base::format_percent(row->tensor_activity));
    finding.figures.insert(
        {{"memory_busy_fraction", row->dram_activity}, {"tensor_busy_fraction", row->tensor_activity}});
  }
  if (record::number_of(evidence.record->settings, "gpu_rate_is_input") == 1) {
    finding.text +=
        " That mix is stallmap's own; give --flops-per-sample and --device-bytes-per-sample for your model's.";
  }
  return finding;
}

std::vector<Finding> method_findings(const RunEvidence& evidence) {
  std::vector<Finding> findings;
  add_cpu_findings(evidence, findings);
  std::vector<std::string> untried;
  for (const char* trial :
       {run_probe::kLinks, run_probe::kMoreReaders, run_probe::kCachedReads, run_probe::kMorePrepThreads,
        run_probe::kOnePrepThread, run_probe::kOverlapped, run_probe::kFetchNetwork}) {
    if (!evidence.why_skipped(trial).empty()) untried.push_back(trial_in_words(trial));
  }
  if (!untried.empty())
    findings.push_back({.kind = "not_tested",
                        .text = fmt::format("There was no time to try {}. A longer --time would include that.",
                                            base::join(untried, ", ")),
                        .part = Part::measurement});

  add_cache_finding(evidence, findings);
  data::RequestCounts requests;
  double bytes = 0;
  for (const auto* rows : {&evidence.fetch, &evidence.pipeline_reads}) {
    for (const data::FetchRow& row : *rows) {
      requests.add(row);
      bytes += static_cast<double>(row.bytes);
    }
  }
  std::ranges::copy(data::read_findings(requests, bytes), std::back_inserter(findings));
  if (evidence.network && evidence.nodes.size() == 1) {
    findings.push_back(
        {.kind = "single_node",
         .text = fmt::format(
             "All ranks are on one node, so the all-reduce went through {}, and says nothing of the network.",
             evidence.emulated ? "shared memory" : "the node's own links"),
         .part = Part::measurement});
  }
  add_input_findings(evidence, findings);
  return findings;
}

}  // namespace stallmap::run
