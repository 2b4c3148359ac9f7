#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "record/gpu_health.hpp"
#include "record/outliers.hpp"
#include "record/record.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
namespace name = validate_probe;

using LikeHosts = record::LikeParts<std::string>;

constexpr const char* kNoLikeNode = "it has no like node to be compared with";

void check_cpus(Signoff& signoff, const std::vector<record::RankRow>& ranks) {
  std::vector<LikeHosts::Reading> rates;
  std::map<std::pair<std::string, double>, std::vector<int>> ranks_at;
  for (const auto& row : record::stored_rows<CpuRow>(*signoff.record, name::kCpu, "ranks")) {
    const std::string& host = ranks.at(static_cast<std::size_t>(row.rank)).host;
    rates.push_back({.id = host, .value = row.work_per_cpu_s, .like = signoff.models.at(host)});
    if (!std::isnan(row.work_per_cpu_s))
      ranks_at[{host, row.work_per_cpu_s}].push_back(static_cast<int>(row.rank));
  }
  for (const auto& entry : signoff.models)
    signoff.miss("cpu", entry.first, "", signoff.why_missing(name::kCpu));
  const LikeHosts hosts(record::Measure::rate, rates);
  for (const auto& [host, standing] : hosts.all()) {
    signoff.note("cpu", host, "", standing.judged() ? "" : kNoLikeNode);
    if (standing.below(1 - threshold::kCpuWarnOfLoss * signoff.losses.cpu))
      signoff.add("cpu",
                  {.kind = "slow_cpu",
                   .severity = standing.below(1 - signoff.losses.cpu) ? Severity::fail : Severity::warn,
                   .text = fmt::format("The slowest CPU of {} does {:.2f} of like nodes' work in a second of "
                                       "CPU time; check its clock, its power limit and its cooling.",
                                       host, standing.ratio),
                   .hosts = {host},
                   .part = Part::cpu,
                   .scope = Scope::host,
                   .ranks = ranks_at.at({host, standing.value}),
                   .figures = {{"of_typical_ratio", standing.ratio}}});
  }
}

/// Against the best like node that also read alone. NaN if either did not.
double ratio_alone(const Signoff& signoff, const std::map<std::string, double>& rates,
                   const std::string& host) {
  double best = NAN;
  for (const auto& [other, rate] : rates) {
    if (other != host && signoff.models.at(other) == signoff.models.at(host)) best = std::fmax(best, rate);
  }
  return record::standing_against(record::Measure::rate, rates.contains(host) ? rates.at(host) : NAN, best)
      .ratio;
}

void check_storage(Signoff& signoff) {
  std::vector<LikeHosts::Reading> together;
  std::map<std::string, double> retests;
  bool cached = false;
  for (const auto& row : record::stored_rows<StorageRow>(*signoff.record, name::kStorage, "hosts")) {
    if (row.alone == 1) {
      retests[row.host] = row.bytes_per_s;
    } else {
      together.push_back({.id = row.host, .value = row.bytes_per_s, .like = signoff.models.at(row.host)});
    }
    cached = cached || row.cached_fraction > threshold::kMostCached;
  }
  const bool asked = !record::text_of(signoff.record->settings, "data").empty();
  for (const auto& entry : signoff.models)
    signoff.note("storage", entry.first, "",
                 cached ? "the page cache served the reads" : signoff.why_missing(name::kStorage), asked);
  if (cached) return;
  const LikeHosts hosts(record::Measure::rate, together);
  for (const auto& [host, standing] : hosts.all()) {
    signoff.note("storage", host, "", standing.judged() ? "" : kNoLikeNode);
    if (!standing.below(1 - signoff.losses.storage)) continue;
    // Nodes that share a server get unequal parts of it, so only a test alone counts.
    const double alone = ratio_alone(signoff, retests, host);
    if (alone >= 1 - signoff.losses.storage) continue;
    const bool retested = !std::isnan(alone);
    if (!retested) signoff.miss("storage", host, "", "it looks slow, and was not retested alone");
    std::map<std::string, double> figures{{"of_typical_ratio", standing.ratio}};
    if (retested) figures["alone_ratio"] = alone;
    signoff.add(
        "storage",
        {.kind = "slow_storage",
         .severity = retested ? Severity::fail : Severity::warn,
         .text = fmt::format("{} reads at {:.2f} of like nodes' rate{}.", host, standing.ratio,
                             retested ? fmt::format(", and at {:.2f} of another's when each reads alone", alone)
                                      : "; it was not retested alone"),
         .hosts = {host},
         .part = Part::storage,
         .scope = Scope::host,
         .figures = figures});
  }
}

/// The findings and tables of the command whose probes these are.
void adopt(Signoff& signoff, const char* part, const char* first_probe, const record::Diagnosis& found,
           const char* table, const std::vector<record::RankRow>& ranks) {
  const bool measured = found.tables.contains(table) && found.tables.at(table).rows() > 0 &&
                        signoff.record->find_probe(first_probe) != nullptr &&
                        signoff.record->find_probe(first_probe)->status == record::probe_status::kPassed;
  const std::string why = record::text_of(signoff.record->settings, "device") == "emulated" ? "there is no GPU"
                          : measured                                                        ? ""
                                     : signoff.why_missing(first_probe);
  std::map<std::string, int> alike;
  for (const record::RankRow& rank : ranks) ++alike[rank.gpu_name];
  for (const record::RankRow& rank : ranks) {
    signoff.note(
        part, rank.host, rank.gpu_uuid,
        why.empty() && alike[rank.gpu_name] < 2 ? "it works, but has no like GPU to be compared with" : why);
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
  for (const std::size_t rank : gpus.below(1 - signoff.losses.warn)) {
    const double ratio = gpus.of(rank).ratio;
    const record::RankRow& own = ranks[rank];
    const bool named = std::ranges::any_of(signoff.diagnosis.findings, [&](const record::Finding& finding) {
      return finding.severity == Severity::fail && finding.device == own.gpu_uuid;
    });
    if (named) continue;
    signoff.add("gpu",
                {.kind = "slow_gpu",
                 .severity = ratio < threshold::kHotGpuFail ? Severity::fail : Severity::warn,
                 .text = fmt::format("After {} of load, {} runs at {:.2f} of like GPUs' rate, and at {:.2f} of "
                                     "its own in the first cycle. {}",
                                     base::format_duration(base::Seconds(seconds)), record::gpu_label(own),
                                     ratio, first[rank] / last[rank], evidence.sentence(rank)),
                 .hosts = {own.host},
                 .device = own.gpu_uuid,
                 .part = Part::gpu,
                 .scope = Scope::device,
                 .ranks = {static_cast<int>(rank)},
                 .figures = {{"load_seconds", seconds},
                             {"of_typical_ratio", ratio},
                             {"of_first_cycle_ratio", first[rank] / last[rank]}}});
  }
}

}  // namespace

void check_nodes(Signoff& signoff) {
  const auto ranks = record::from_table<record::RankRow>(signoff.record->ranks);
  check_cpus(signoff, ranks);
  check_storage(signoff);
  adopt(signoff, "gpu", gpu::gpu_probe::kHardware, gpu::diagnose_gpu(*signoff.record), "results", ranks);
  adopt(signoff, "peer", peer::peer_probe::kPaths, peer::diagnose_peer(*signoff.record), "copies", ranks);
  check_unused_gpus(signoff, ranks);
  check_heat(signoff, ranks);
}

}  // namespace stallmap::validate
