#include "collectives/links/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/links/judge/faults.hpp"
#include "collectives/links/judge/gpu_paths.hpp"
#include "collectives/links/judge/health.hpp"
#include "collectives/links/judge/ports.hpp"
#include "collectives/links/judge/transfers.hpp"
#include "collectives/links/judge/wording.hpp"
#include "collectives/links/rows.hpp"
#include "collectives/transport/judge.hpp"
#include "record/inventory_rows.hpp"
#include "record/lead.hpp"
#include "record/record.hpp"

namespace stallmap::links {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
namespace word = link_word;
namespace threshold = link_threshold;

struct Tables {
  std::vector<RailRateRow> rails;
  std::vector<PairRateRow> pairs;
  std::vector<LinkRateRow> links;
  std::vector<LoadImpactRow> loaded;
  std::vector<RailRate> typical_rates;
  std::vector<RailRate> detours;  ///< what NCCL reached where it went round the port
};

/// A probe that was cut off has no counts, and so confirms nothing.
std::vector<TransferRow> confirmed_transfers(const record::ProbeRecord& probe,
                                             const std::vector<std::string>& left_out) {
  const auto is_left_out = [&](const std::string& host) {
    return std::binary_search(left_out.begin(), left_out.end(), host);
  };
  if (probe.table("ports").rows() == 0) return {};
  auto transfers = record::from_table<TransferRow>(probe.table("transfers"));
  std::erase_if(transfers, [&](const auto& row) { return is_left_out(row.source) || is_left_out(row.target); });
  return transfers;
}

void sum_up(const std::vector<PairRateRow>& pairs, const std::vector<RailPortRow>& ports, RailRateRow& rail) {
  std::vector<double> rates;
  std::vector<double> latencies;
  std::vector<double> lines;
  for (const PairRateRow& pair : pairs) {
    rates.push_back(pair.bytes_per_s);
    latencies.push_back(pair.latency_seconds);
  }
  for (const RailPortRow& port : ports) {
    if (port.line_bytes_per_s > 0) lines.push_back(port.line_bytes_per_s);
  }
  rail.status = pairs.empty() ? "not_tested" : "tested";
  rail.pairs = std::ssize(pairs);
  rail.coverage = static_cast<double>(pairs.size()) / static_cast<double>(ports.size() * (ports.size() - 1));
  rail.bytes_per_s = base::low_median(rates);
  rail.least_bytes_per_s = base::percentile(rates, 0);
  rail.line_bytes_per_s = base::low_median(lines);
  rail.latency_seconds = base::low_median(latencies);
}

void add_pass(const record::RunRecord& record, const record::ProbeRecord& probe, const std::string& memory,
              const std::vector<RailPortRow>& ports, Tables& tables, std::vector<record::Finding>& findings) {
  RailRateRow rail{.memory = memory,
                   .rail = ports.front().rail,
                   .nic = usual_name(ports),
                   .path = probe.backend,
                   .reason = probe.reason};
  const std::string title = rail.nic + from_memory(memory);
  const std::vector<std::string> unconfirmed = unconfirmed_hosts(probe);
  const std::vector<TransferRow> transfers = confirmed_transfers(probe, unconfirmed);
  const std::vector<PairRateRow> pairs = pair_rates(transfers, memory, rail.rail);
  sum_up(pairs, ports, rail);
  std::map<std::string, std::string> nics;
  for (const RailPortRow& port : ports) nics[port.host] = port.nic;
  Fabric fabric = fabric_of(transfers, nics, probe.backend == word::kVerbs);
  fabric.memory = memory;
  if (!transfers.empty()) rail.host_bytes_per_s = fabric.typical(0);

  if (memory == word::kGpu && transfers.empty() && !unconfirmed.empty() && probe.table("transfers").rows() > 0)
    tables.detours.push_back({.nic = rail.nic,
                              .memory = memory,
                              .bytes_per_s = fabric_of(confirmed_transfers(probe, {}), nics).typical(0)});
  const auto problems = problems_on(record, rail.rail, memory);
  std::string gap = problems.empty() ? rail.reason : problems.begin()->second;
  if (!unconfirmed.empty())
    gap = fmt::format(
        "the port's counters on {} do not show the probe's bytes, so those took another way, or the port does "
        "not count",
        base::host_list(unconfirmed));
  std::set<std::string> measured;
  for (const FabricNode& node : fabric.nodes) measured.insert(node.host);
  std::vector<std::string> missed;
  for (const RailPortRow& port : ports) {
    if (!measured.contains(port.host)) missed.push_back(port.host);
  }
  if (pairs.empty()) rail.reason = gap.empty() ? "no path was alive" : gap;
  if (!missed.empty()) {
    findings.push_back({.kind = "not_tested",
                        .severity = Severity::warn,
                        .text = pairs.empty()
                                    ? fmt::format("{} was not tested: {}.", title, rail.reason)
                                    : fmt::format("{} was not tested on {}{}.", title, base::host_list(missed),
                                                  gap.empty() ? "" : ": " + gap),
                        .device = rail.nic,
                        .part = Part::measurement,
                        .scope = Scope::rail});
  }
  if (const double rounds = record::number_of(probe.parameters, "rounds"),
      planned = record::number_of(probe.parameters, "rounds_planned");
      rounds < planned)
    findings.push_back({.kind = "out_of_time",
                        .severity = Severity::warn,
                        .text = fmt::format("--time ran out: {} had only {} of its {}.", title, rounds,
                                            base::counted(planned, "round")),
                        .device = rail.nic,
                        .part = Part::measurement,
                        .scope = Scope::rail,
                        .figures = {{"rounds", rounds}, {"planned_rounds", planned}}});
  tables.rails.push_back(rail);
  tables.typical_rates.push_back({.nic = rail.nic,
                                  .memory = memory,
                                  .bytes_per_s = rail.host_bytes_per_s,
                                  .line_bytes_per_s = rail.line_bytes_per_s,
                                  .rdma = ports.front().rdma == 1});
  tables.pairs.insert(tables.pairs.end(), pairs.begin(), pairs.end());
  std::ranges::move(link_rates(fabric, rail.rail), std::back_inserter(tables.links));
  std::ranges::move(locate_faults(fabric), std::back_inserter(findings));
}

void add_load(const record::RunRecord& record, const std::string& memory, Tables& tables,
              std::vector<record::Finding>& findings) {
  std::map<std::string, std::array<std::vector<double>, 2>> series;
  std::map<std::string, std::int64_t> sizes;
  for (const auto& sample : record::stored_rows<LoadedSampleRow>(record, loaded_probe(memory), "samples")) {
    series[sample.measure].at(sample.loaded == 1 ? 1 : 0).push_back(sample.seconds);
    sizes[sample.measure] = sample.bytes;
  }
  for (const auto& [measure, samples] : series) {
    const auto& [idle, loaded] = samples;
    LoadImpactRow row{.memory = memory,
                      .measure = measure,
                      .bytes = sizes[measure],
                      .idle_seconds = base::low_median(idle),
                      .loaded_seconds = base::low_median(loaded),
                      .idle_p99_seconds = base::percentile(idle, 0.99),
                      .loaded_p99_seconds = base::percentile(loaded, 0.99)};
    row.impact = row.loaded_seconds / row.idle_seconds;
    tables.loaded.push_back(row);
    if (!(row.impact > threshold::kCongested)) continue;
    findings.push_back(
        {.kind = "congestion",
         .severity = Severity::warn,
         .text = fmt::format("While other nodes sent flat out, {} from {} memory took {:.1f} times as "
                             "long: jobs on this fabric slow each other.",
                             measure == "latency" ? "a round trip" : "an all-reduce",
                             memory == word::kGpu ? "GPU" : "host", row.impact),
         .part = Part::network,
         .scope = Scope::job,
         .figures = {{"impact_ratio", row.impact}}});
  }
}

std::string headline(const record::RunRecord& record, const Tables& tables,
                     const std::vector<record::Finding>& findings) {
  if (std::string failure = record::failure_line(findings); !failure.empty()) return failure;
  if (tables.pairs.empty()) return "No link was tested.";
  const auto has = [&](std::initializer_list<std::string_view> kinds) {
    return std::any_of(findings.begin(), findings.end(), [&](const record::Finding& finding) {
      return std::find(kinds.begin(), kinds.end(), finding.kind) != kinds.end();
    });
  };
  const bool partly = has({"not_tested", "out_of_time"}) || record.status != record::run_status::kComplete;
  const std::string scope =
      fmt::format("{}{}", base::counted(record.nodes.rows(), "node"), partly ? ", but not all was tested" : "");
  if (has({"slow_link", "slow_path", "slow_rail", "uneven_fabric", "link_errors", "low_line_rate",
           "high_latency", "lost_transfers", "slow_in_nccl", "slow_gpudirect", "unreachable"}))
    return fmt::format("No link failed among {}; see the warnings below.", scope);
  if (record.nodes.rows() == 2)
    return fmt::format(
        "The two directions are within {} of each other between {}. Judging one host's link needs a third "
        "node.",
        base::format_percent(1 - threshold::kFail), scope);
  return fmt::format("No host's link is slower than the others' among {}.", scope);
}

}  // namespace

record::Diagnosis diagnose_links(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = Rules().all();
  const auto rails = rows_by_rail<RailPortRow>(record, "ports");
  if (rails.empty()) return diagnosis;
  Tables tables;
  std::vector<record::Finding>& findings = diagnosis.findings;
  for (const char* memory : kMemories) {
    for (const auto& [rail, ports] : rails) {
      if (const record::ProbeRecord* probe = record.find_probe(link_probe(memory, rail)))
        add_pass(record, *probe, memory, ports, tables, findings);
    }
    add_load(record, memory, tables, findings);
  }
  if (record::number_of(record.settings, "loaded") == 1 &&
      std::none_of(tables.loaded.begin(), tables.loaded.end(), [](const auto& row) { return row.impact > 0; }))
    findings.push_back({.kind = "not_tested",
                        .severity = Severity::warn,
                        .text = "Nothing was measured under load: that needs enough --time, and four nodes "
                                "that all reach each other on one port.",
                        .part = Part::measurement,
                        .scope = Scope::job});
  if (const std::string caveat = record::text_of(record.settings, "device_caveat"); !caveat.empty())
    findings.push_back({.kind = "not_tested",
                        .severity = Severity::warn,
                        .text = "GPU memory was not tested: " + caveat + ".",
                        .part = Part::measurement,
                        .scope = Scope::job});
  add_slow_rails(tables.typical_rates, {}, findings);
  add_link_health(record, findings);
  // A rail that is pinned to an Ethernet port has sockets on purpose.
  transport::add_transports(record, record::number_of(record.settings, "rdma_rails") != 1, diagnosis);
  tables.detours.insert(tables.detours.end(), tables.typical_rates.begin(), tables.typical_rates.end());
  add_slow_gpu_paths(tables.detours, diagnosis);
  std::stable_sort(findings.begin(), findings.end(),
                   [](const auto& one, const auto& other) { return one.severity > other.severity; });
  diagnosis.headline = headline(record, tables, findings);
  diagnosis.tables.insert({{"rails", record::to_table(tables.rails)},
                           {"pairs", record::to_table(tables.pairs)},
                           {"links", record::to_table(tables.links)},
                           {"loaded", record::to_table(tables.loaded)}});
  return diagnosis;
}

}  // namespace stallmap::links
