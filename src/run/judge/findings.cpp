#include "run/judge/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/outliers.hpp"
#include "run/judge/rates.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

using record::Finding;
using record::Resource;
using record::Severity;

void add_input_findings(const RunEvidence& evidence, std::vector<Finding>& findings) {
  const record::Attributes& settings = evidence.record->settings;
  if (record::number_of(settings, "gpu_rate_is_input") == 1) {
    const std::string step = base::format_duration(base::Seconds(record::number_of(settings, "step_seconds")));
    findings.push_back(
        {"gpu_rate_is_input", Severity::info,
         evidence.emulated
             ? fmt::format("G is an input: no GPU ran, and the emulated device waited out steps of {}.", step)
             : fmt::format("G is an input: the GPUs' work was sized to take {} on the median GPU.", step)});
  }
  if (const std::string caveat = record::text_of(settings, "device_caveat"); !caveat.empty()) {
    findings.push_back({"no_gpu_visible", Severity::warn, fmt::format("The device is emulated: {}.", caveat)});
  }
  if (evidence.parameter(workload::kDataProbe, "synthetic") == 1) {
    findings.push_back({"synthetic_data", Severity::info,
                        "The samples are synthetic, in a scratch folder, so F is that disk's; give --data "
                        "to measure your own."});
  }
}

void add_cache_finding(const RunEvidence& evidence, const record::Diagnosis& diagnosis,
                       std::vector<Finding>& findings) {
  if (evidence.fetch.empty()) return;
  if (diagnosis.read_method == "memory") {
    findings.push_back({"data_in_memory", Severity::info,
                        "The data is on a file system held in memory, so F is not a disk's rate."});
  } else if (diagnosis.read_method == "cached") {
    findings.push_back({"cached_reads", Severity::info,
                        "Reads went through the page cache, as asked, so F is not the storage's cold rate."});
  } else if (std::isnan(diagnosis.cached_fraction)) {
    findings.push_back({"cache_unproven", Severity::warn,
                        "This file system gives no proof that reads missed its cache, so F may be too high."});
  } else if (diagnosis.cached_fraction > 0.05) {
    findings.push_back(
        {"cached_reads", Severity::warn,
         fmt::format(
             "The page cache served {} of the bytes read, so F is too high; use more data, on a file system "
             "that allows direct I/O.",
             base::format_percent(diagnosis.cached_fraction))});
  }
  const double files = evidence.samples();
  double reads = 0;
  for (const auto* rows : {&evidence.fetch, &evidence.pipeline_reads}) {
    for (const data::FetchRow& row : *rows) reads += static_cast<double>(row.files);
  }
  if (diagnosis.read_method == "memory" || diagnosis.read_method == "cached" ||
      evidence.parameter(workload::kDataProbe, "synthetic") == 1)
    return;
  const double shards = evidence.parameter(workload::kDataProbe, "files");
  if (const auto readers =
          static_cast<double>(evidence.fetch.size()) * static_cast<double>(evidence.fetch[0].threads);
      files > shards && readers > shards) {
    findings.push_back({"few_shards", Severity::info,
                        fmt::format("{} readers shared {} files, so some read the same bytes at once, and a "
                                    "cache in the storage itself may flatter F.",
                                    base::format_number(readers), base::format_number(shards))});
  }
  if (reads > 2 * files) {
    findings.push_back(
        {"data_wrapped", Severity::info,
         fmt::format("Each file was read about {} times, so a cache in the storage itself may flatter F.",
                     base::format_number(std::round(reads / files)))});
  }
}

}  // namespace

std::vector<std::string> hosts_bound_to_one_core(const RunEvidence& evidence) {
  std::set<std::string> roomy;
  for (const record::NodeRow& node : evidence.nodes) {
    if (node.cores >= 2 * node.ranks) roomy.insert(node.host);
  }
  std::set<std::string> bound;
  for (const record::RankRow& rank : evidence.ranks) {
    if (rank.cores == 1 && roomy.contains(rank.host) && !(rank.cpu_quota <= 1)) bound.insert(rank.host);
  }
  return {bound.begin(), bound.end()};
}

bool has_idle_cpus(const RunEvidence& evidence) {
  return !evidence.prep.empty() &&
         std::all_of(evidence.prep.begin(), evidence.prep.end(), [&](const stages::PrepRow& row) {
           return static_cast<double>(row.threads + 1) <=
                  evidence.ranks[static_cast<std::size_t>(row.rank)].cpu_allowance;
         });
}

Finding slow_host_finding(const RunEvidence& evidence, Resource resource,
                          const std::vector<std::string>& hosts) {
  const record::HostCosts costs(evidence.ranks, batch_seconds_alone(evidence, resource));
  double worst = 0;
  for (const std::string& host : hosts) worst = std::max(worst, costs.ratio(host));
  const char* stage = resource == Resource::storage ? "Reading" : "Prep";
  const std::string how = worst > slow_ratio(resource)
                              ? fmt::format("runs at {}{:.2f} of the median node's rate",
                                            hosts.size() > 1 ? "down to " : "", 1 / worst)
                              : "kept up when measured alone, but fell behind the other nodes' in the pipeline";
  return {"slow_" + name_of(resource), Severity::warn,
          fmt::format("{} on {} {}. Other jobs' load could explain it.", stage, base::host_list(hosts), how),
          hosts};
}

std::vector<Finding> method_findings(const RunEvidence& evidence, const record::Diagnosis& diagnosis) {
  std::vector<Finding> findings;
  if (const std::vector<std::string> hosts = hosts_bound_to_one_core(evidence); !hosts.empty()) {
    findings.push_back(
        {"cpu_binding", Severity::warn,
         fmt::format(
             "Ranks on {} are bound to one core each, which all their threads share. The cure is a flag: "
             "srun --cpus-per-task=N, or mpirun --bind-to none.",
             base::host_list(hosts)),
         hosts});
  }
  if (has_idle_cpus(evidence)) {
    findings.push_back(
        {"few_prep_threads", Severity::info,
         fmt::format("Prep ran on {}, though a rank has {} CPUs.",
                     base::counted(static_cast<std::size_t>(evidence.prep.front().threads), "thread"),
                     base::format_number(evidence.ranks.front().cpu_allowance))});
  }
  std::vector<std::string> untried;
  for (const char* trial : {run_probe::kLinks, run_probe::kMoreReaders, run_probe::kMorePrepThreads,
                            run_probe::kOnePrepThread, run_probe::kOverlapped, run_probe::kFetchNetwork}) {
    if (!evidence.why_skipped(trial).empty()) untried.emplace_back(trial);
  }
  if (!untried.empty())
    findings.push_back({"not_tested", Severity::info,
                        fmt::format("--time left no room for these trials: {}.", base::join(untried, ", "))});

  add_cache_finding(evidence, diagnosis, findings);
  if (evidence.network && evidence.nodes.size() == 1) {
    findings.push_back(
        {"single_node", Severity::info,
         fmt::format("All ranks are on one node, so N is the rate of {}, and says nothing of the fabric.",
                     evidence.emulated ? "shared memory" : "its own links")});
  }
  add_input_findings(evidence, findings);
  return findings;
}

}  // namespace stallmap::run
