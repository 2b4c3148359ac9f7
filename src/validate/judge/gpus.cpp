#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "record/gpu_health.hpp"
#include "record/outliers.hpp"
#include "validate/judge/signoff.hpp"

namespace stallmap::validate {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
namespace name = validate_probe;

/// The findings and tables of the command whose probes these are. `unfinished` says why they did not all end.
void adopt(Signoff& signoff, const char* part, const std::string& unfinished, const record::Diagnosis& found,
           const char* table, const std::vector<record::RankRow>& ranks) {
  const bool emulated = record::text_of(signoff.record->settings, "device") == "emulated";
  const std::string why = emulated ? "there is no GPU" : unfinished;
  std::map<std::string, int> alike;
  for (const record::RankRow& rank : ranks) ++alike[rank.gpu_name];
  for (const record::RankRow& rank : ranks) {
    if (rank.gpu_uuid.empty() && why.empty()) continue;
    signoff.note(
        part, rank.host, rank.gpu_uuid,
        why.empty() && alike[rank.gpu_name] < 2 ? "it works, but has no similar GPU to be compared with" : why);
    if (!why.empty() && !rank.gpu_uuid.empty()) signoff.miss(part, rank.host, rank.gpu_uuid, why);
  }
  for (const record::Finding& finding : found.findings) signoff.add(part, finding);
  if (found.tables.contains(table)) signoff.diagnosis.tables[table] = found.tables.at(table);
  signoff.diagnosis.thresholds.insert(found.thresholds.begin(), found.thresholds.end());
}

void check_unused_gpus(Signoff& signoff, const std::vector<record::RankRow>& ranks) {
  std::map<std::string, long> present;
  for (const record::FactRow& fact : record::facts_of(*signoff.record)) {
    if (fact.name == "gpus" || fact.name == "visible_gpus")
      present[fact.host] = std::max(present[fact.host], std::strtol(fact.value.c_str(), nullptr, 10));
  }
  std::map<std::string, std::set<std::string>> used;
  for (const record::RankRow& rank : ranks) {
    if (!rank.gpu_uuid.empty()) used[rank.host].insert(rank.gpu_uuid);
  }
  for (const auto& [host, count] : present) {
    if (std::ssize(used[host]) < count)
      signoff.miss("gpu", host, "",
                   fmt::format("the job used {} of its {}; ask for all, and start a rank for each",
                               used[host].size(), base::counted(static_cast<std::size_t>(count), "GPU")));
  }
}

void check_heat(Signoff& signoff, const std::vector<record::RankRow>& ranks) {
  std::map<std::size_t, double> first;
  std::map<std::size_t, double> last;
  double seconds = 0;
  for (const auto& row : record::stored_rows<HeatRow>(*signoff.record, name::kHeat, "steps")) {
    first.try_emplace(static_cast<std::size_t>(row.rank), row.compute_seconds);
    last[static_cast<std::size_t>(row.rank)] = row.compute_seconds;
    seconds = std::max(seconds, row.load_seconds);
  }
  if (last.empty() || record::text_of(signoff.record->settings, "device") == "emulated") return;
  const record::GpuEvidence evidence(*signoff.record, name::kHeat);
  std::vector<record::LikeParts<std::size_t>::Reading> steps;
  steps.reserve(last.size());
  for (const auto& [rank, step] : last)
    steps.push_back({.id = rank, .value = step, .like = ranks.at(rank).gpu_name});
  const record::LikeParts<std::size_t> gpus(record::Measure::cost, steps);
  for (const std::size_t rank : gpus.below(1)) {
    const double ratio = gpus.of(rank).ratio;
    if (gpu::gemm_severity(ratio) == Severity::info) continue;
    const record::RankRow& own = ranks[rank];
    const bool named = std::ranges::any_of(signoff.diagnosis.findings, [&](const record::Finding& finding) {
      return finding.severity == Severity::fail && finding.device == own.gpu_uuid;
    });
    if (named) continue;
    signoff.add("gpu",
                {.kind = "slow_gpu",
                 .severity = gpu::gemm_severity(ratio),
                 .text = fmt::format("After {} of load, {} runs at only {} of the speed of similar GPUs, and "
                                     "at {} of its own at the start. {}",
                                     base::format_duration(base::Seconds(seconds)), record::gpu_label(own),
                                     base::format_ratio(ratio), base::format_ratio(first[rank] / last[rank]),
                                     evidence.sentence(rank)),
                 .hosts = {own.host},
                 .device = own.gpu_uuid,
                 .part = Part::gpu,
                 .scope = Scope::device,
                 .ranks = {static_cast<int>(rank)},
                 .figures = {{"load_seconds", seconds},
                             {"of_typical_ratio", ratio},
                             {"of_first_cycle_ratio", first[rank] / last[rank]}},
                 .claim = fmt::format("Under long load, {} slows to {} of the speed of similar GPUs.",
                                      record::gpu_label(own), base::format_ratio(ratio))});
  }
}

/// A node without CUDA among nodes with it. One of another model that has no GPU never had any.
void check_nodes_without_cuda(Signoff& signoff) {
  const auto facts = record::facts_of(*signoff.record);
  std::set<std::string> gpu_models;
  for (const record::FactRow& fact : facts) {
    if (fact.name == "gpu_model" || (fact.name == "gpus" && fact.value != "0"))
      gpu_models.insert(signoff.models.at(fact.host));
  }
  for (const record::FactRow& fact : facts) {
    if (fact.name == record::kCudaObstacle) signoff.miss("gpu", fact.host, "", fact.value);
    if (fact.name != record::kCudaFault || !gpu_models.contains(signoff.models.at(fact.host))) continue;
    const bool explained = std::ranges::any_of(signoff.diagnosis.findings, [&](const record::Finding& finding) {
      return finding.severity == Severity::fail && finding.kind != "missing_hardware" &&
             (finding.part == Part::gpu || finding.part == Part::gpu_link) &&
             std::ranges::count(finding.hosts, fact.host) > 0;
    });
    if (!explained)
      signoff.add("gpu", {.kind = "cuda_failed",
                          .severity = Severity::fail,
                          .text = fmt::format("CUDA has no GPU on {}, although it has on other nodes: {}.",
                                              fact.host, fact.value),
                          .hosts = {fact.host},
                          .part = Part::gpu,
                          .scope = Scope::host});
  }
}

}  // namespace

void check_gpus(Signoff& signoff) {
  const record::RunRecord& record = *signoff.record;
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  adopt(signoff, "gpu", gpu::probes_finished(record) ? "" : signoff.why_missing(gpu::gpu_probe::kHardware),
        gpu::diagnose_gpu(record), "results", ranks);
  const record::Diagnosis copies = peer::diagnose_inside_nodes(record);
  adopt(signoff, "peer",
        copies.tables.empty() ? signoff.why_missing(peer::peer_probe::kPaths) : peer::why_unfinished(record),
        copies, "copies", ranks);
  check_unused_gpus(signoff, ranks);
  check_heat(signoff, ranks);
  record::Diagnosis own;
  health::add_gpu_findings(record, health::Reach::whole_nodes, own);
  for (record::Finding& finding : own.findings) signoff.add("gpu", std::move(finding));
  signoff.diagnosis.thresholds.merge(own.thresholds);
  check_nodes_without_cuda(signoff);
}

}  // namespace stallmap::validate
