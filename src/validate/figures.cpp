#include <map>
#include <set>

#include <fmt/format.h>

#include "base/collective.hpp"
#include "collectives/links/links.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "record/inventory_rows.hpp"
#include "validate/judge.hpp"
#include "validate/judge/thresholds.hpp"
#include "validate/rows.hpp"

namespace stallmap::validate {
namespace {

void add_cpu_figures(const record::RunRecord& record, record::Figures& figures) {
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  std::map<std::string, double> cpus;
  for (const auto& row : record::stored_rows<CpuRow>(record, validate_probe::kCpu, "ranks")) {
    double& slowest =
        cpus.try_emplace(ranks.at(static_cast<std::size_t>(row.rank)).host, INFINITY).first->second;
    slowest = std::min(slowest, row.work_per_cpu_s);
  }
  for (const auto& [host, rate] : cpus)
    figures.list.push_back({.gauge = "node_cpu_work_per_second",
                            .description = "Fixed work for each second of CPU, on the node's slowest rank",
                            .labels = {{"host", host}},
                            .value = rate,
                            .compared = {.kind = "cpu", .host = host, .name = "fixed work"}});
}

void add_storage_figures(const record::RunRecord& record, record::Figures& figures) {
  const auto reads = record::stored_rows<StorageRow>(record, validate_probe::kStorage, "hosts");
  // A host that had to be retested alone got an unfair part of a server, or has a finding of its own.
  std::set<std::string> retested;
  for (const StorageRow& row : reads) {
    if (row.alone == 1) retested.insert(row.host);
  }
  std::vector<StorageRow> fair = reads;
  std::erase_if(fair, [&](const StorageRow& row) {
    return retested.contains(row.host) || row.cached_fraction > threshold::kMostCached;
  });
  const std::string name = "cold reads" + record::with_settings(record, {"data"});
  figures.add({"node_cold_read_bytes_per_second", "bytes_per_s", {"host"}}, fair,
              [&](const StorageRow& row, record::Figure& figure) {
                figure.compared = {.kind = "storage", .host = row.host, .name = name};
              });
}

void add_collective_figures(const record::RunRecord& record, record::Figures& figures) {
  for (const auto& row : record::stored_rows<GroupTimeRow>(record, validate_probe::kCollectives, "groups")) {
    const double factor =
        base::bus_factor(base::collective_named(row.collective), static_cast<std::size_t>(row.ranks));
    figures.list.push_back({.gauge = "group_collective_bus_bytes_per_second",
                            .description = "Bus bandwidth within each leaf and across the job",
                            .labels = {{"collective", row.collective},
                                       {"leaf", row.leaf},
                                       {"ranks", std::to_string(row.ranks)},
                                       {"bytes", std::to_string(row.bytes)}},
                            .value = factor * static_cast<double>(row.bytes) / row.seconds,
                            .compared = {.kind = "collective",
                                         .device = row.leaf,
                                         .name = record::collective_metric(row.collective, row.ranks),
                                         .bytes = row.bytes}});
  }
}

}  // namespace

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                 record::Figures& figures) {
  for (const SignoffRow& row : record::rows_of<SignoffRow>(diagnosis, "signoff"))
    figures.list.push_back({.gauge = "signoff_passed",
                            .description = "1 if validate finished, tested the hardware, and nothing failed",
                            .value = row.result == "pass" ? 1.0 : 0.0});
  figures.add({"parts_passed", "passed", {"part"}}, diagnosis.table("coverage"));
  figures.add({"parts_failed", "failed", {"part"}}, diagnosis.table("coverage"));
  figures.add({"parts_not_tested", "not_tested", {"part"}}, diagnosis.table("coverage"));
  figures.add({"pair_coverage_ratio", "pair_coverage"}, diagnosis.table("signoff"));
  links::add_figures(record, diagnosis, figures);
  figures.add({"uplink_bytes_per_second", "bytes_per_s", {"leaf", "rail", "direction"}},
              record::rows_of<UplinkRow>(diagnosis, "uplinks"),
              [](const UplinkRow& row, record::Figure& figure) {
                // One that was not full shows only what was offered, and that depends on the nodes in the job.
                if (row.held_back != 1)
                  figure.compared = {.kind = "uplink", .device = row.leaf, .name = row.metric()};
              });
  add_cpu_figures(record, figures);
  add_storage_figures(record, figures);
  gpu::add_figures(record, diagnosis, figures);
  peer::add_figures(record, diagnosis, figures);
  figures.add({"group_collective_seconds", "seconds", {"collective", "leaf", "ranks", "bytes"}},
              diagnosis.table("collectives"));
  add_collective_figures(record, figures);
}

}  // namespace stallmap::validate
