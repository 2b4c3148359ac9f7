#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "record/gpu_health.hpp"
#include "record/record.hpp"
#include "validate/judge/signoff.hpp"

namespace stallmap::validate {
namespace {

using record::Severity;
namespace name = validate_probe;

constexpr const char* kNoPeer = "it has no like node to be compared with";

/// Each cost's best peer value over itself, within its fleet. NaN for one that is alone in its fleet.
template <class Key>
std::map<Key, double> of_peers(const std::map<Key, double>& costs,
                               const std::function<std::string(const Key&)>& fleet_of) {
  std::map<std::string, std::vector<double>> fleets;
  for (const auto& [key, cost] : costs) fleets[fleet_of(key)].push_back(cost);
  std::map<std::string, double> typical;
  for (const auto& [fleet, all] : fleets) typical[fleet] = all.size() > 1 ? base::low_median(all) : NAN;
  std::map<Key, double> ratios;
  for (const auto& [key, cost] : costs) ratios[key] = typical[fleet_of(key)] / cost;
  return ratios;
}

void check_cpus(Signoff& signoff, const std::vector<record::RankRow>& ranks) {
  std::map<std::string, double> costs;
  for (const auto& row : record::stored_rows<CpuRow>(*signoff.record, name::kCpu, "ranks")) {
    double& cost = costs[ranks.at(static_cast<std::size_t>(row.rank)).host];
    cost = std::max(cost, 1 / row.work_per_cpu_s);
  }
  for (const auto& entry : signoff.models)
    signoff.note("cpu", entry.first, "", signoff.why_missing(name::kCpu));
  for (const auto& [host, ratio] :
       of_peers<std::string>(costs, [&](const std::string& key) { return signoff.models.at(key); })) {
    signoff.note("cpu", host, "", std::isnan(ratio) ? kNoPeer : "");
    if (ratio < 1 - 0.6 * signoff.losses.cpu)
      signoff.add("cpu", {"slow_cpu",
                          ratio < 1 - signoff.losses.cpu ? Severity::fail : Severity::warn,
                          fmt::format("The slowest CPU of {} does {:.2f} of its peers' work in a second of CPU "
                                      "time; check its clock, its power limit and its cooling.",
                                      host, ratio),
                          {host}});
  }
}

void check_storage(Signoff& signoff) {
  std::array<std::map<std::string, double>, 2> costs;
  bool cached = false;
  for (const auto& row : record::stored_rows<StorageRow>(*signoff.record, name::kStorage, "hosts")) {
    costs.at(row.alone == 1 ? 1 : 0)[row.host] = 1 / row.bytes_per_s;
    cached = cached || row.cached_fraction > 0.5;
  }
  for (const auto& entry : signoff.models)
    signoff.note("storage", entry.first, "",
                 cached ? "the page cache served the reads" : signoff.why_missing(name::kStorage));
  if (cached) return;
  const auto ratios =
      of_peers<std::string>(costs[0], [&](const std::string& key) { return signoff.models.at(key); });
  for (const auto& [host, ratio] : ratios) {
    signoff.note("storage", host, "", std::isnan(ratio) ? kNoPeer : "");
    if (!(ratio < 1 - signoff.losses.storage)) continue;
    // Nodes that share a server get unequal parts of it, so only a test alone counts.
    double alone = NAN;
    for (const auto& [other, cost] : costs[1]) {
      if (other != host && costs[1].contains(host) && signoff.models.at(other) == signoff.models.at(host))
        alone = std::fmin(alone, cost / costs[1].at(host));
    }
    if (alone >= 1 - signoff.losses.storage) continue;
    if (std::isnan(alone)) signoff.note("storage", host, "", "it looks slow, and was not retested alone");
    signoff.add("storage",
                {"slow_storage",
                 std::isnan(alone) ? Severity::warn : Severity::fail,
                 fmt::format("{} reads at {:.2f} of its peers' rate{}.", host, ratio,
                             std::isnan(alone)
                                 ? "; it was not retested alone"
                                 : fmt::format(", and at {:.2f} of a peer's when each reads alone", alone)),
                 {host}});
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
  for (const record::RankRow& rank : ranks)
    signoff.note(
        part, rank.host, rank.gpu_uuid,
        why.empty() && alike[rank.gpu_name] < 2 ? "it works, but has no like GPU to be compared with" : why);
  for (const record::Finding& finding : found.findings) signoff.add(part, finding);
  if (found.tables.contains(table)) signoff.diagnosis.tables[table] = found.tables.at(table);
  signoff.diagnosis.thresholds.insert(found.thresholds.begin(), found.thresholds.end());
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
  for (const auto& [rank, ratio] :
       of_peers<std::size_t>(last, [&](const std::size_t& key) { return ranks.at(key).gpu_name; })) {
    if (!(ratio < 1 - signoff.losses.warn)) continue;
    const record::RankRow& own = ranks[rank];
    const bool named = std::ranges::any_of(signoff.diagnosis.findings, [&](const record::Finding& finding) {
      return finding.severity == Severity::fail && finding.device == own.gpu_uuid;
    });
    if (named) continue;
    signoff.add("gpu", {"slow_gpu",
                        ratio < 0.9 ? Severity::fail : Severity::warn,
                        fmt::format("After {} of load, {} runs at {:.2f} of its peers' rate, and at {:.2f} of "
                                    "its own in the first cycle. {}",
                                    base::format_duration(base::Seconds(seconds)), record::gpu_label(own),
                                    ratio, first[rank] / last[rank], evidence.sentence(rank)),
                        {own.host},
                        own.gpu_uuid});
  }
}

}  // namespace

void check_nodes(Signoff& signoff) {
  const auto ranks = record::from_table<record::RankRow>(signoff.record->ranks);
  check_cpus(signoff, ranks);
  check_storage(signoff);
  adopt(signoff, "gpu", gpu::gpu_probe::kHardware, gpu::diagnose_gpu(*signoff.record), "results", ranks);
  adopt(signoff, "peer", peer::peer_probe::kPaths, peer::diagnose_peer(*signoff.record), "copies", ranks);
  check_heat(signoff, ranks);
}

}  // namespace stallmap::validate
