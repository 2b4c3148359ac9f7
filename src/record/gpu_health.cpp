#include "record/gpu_health.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/thresholds.hpp"
#include "record/xid.hpp"

namespace stallmap::record {
namespace {

std::string megahertz(double hertz) {
  return base::format_number(hertz / 1e6) + " MHz";
}

/// A change of clock alone can show as hw_slowdown, for one reading.
bool was_throttled(const TelemetryRow& row) {
  const auto seen = [&](const char* reason) { return row.throttle_reasons.find(reason) != std::string::npos; };
  const bool once = row.throttled_share * static_cast<double>(row.samples) < 1.5;
  return row.throttled_share > 0 && (!once || seen("thermal") || seen("brake"));
}

/// One GPU's worst over all probes.
struct History {
  double ecc_corrected = 0;
  double ecc_uncorrected = 0;
  double nvlink_errors = 0;
  TelemetryRow most_throttled;
  TelemetryRow best_pcie;
  double pcie_replays = 0;
  std::set<long> xids;
  bool mig = false;
  std::string problem;

  void add(const TelemetryRow& row, bool pcie_loaded) {
    ecc_corrected += std::fmax(row.ecc_corrected, 0);
    ecc_uncorrected += std::fmax(row.ecc_uncorrected, 0);
    nvlink_errors += std::fmax(row.nvlink_errors, 0);
    if (was_throttled(row) && row.throttled_share > std::fmax(most_throttled.throttled_share, 0))
      most_throttled = row;
    // A link that reached its best under any load is sound.
    if (pcie_loaded && row.pcie_width > 0 &&
        !(row.pcie_width * row.pcie_generation < best_pcie.pcie_width * best_pcie.pcie_generation))
      best_pcie = row;
    pcie_replays = std::fmax(pcie_replays, row.pcie_replays);
    for (const std::string& xid : base::split(row.xids, ',')) {
      if (!xid.empty()) xids.insert(std::strtol(xid.c_str(), nullptr, 10));
    }
    mig = mig || row.mig == 1;
    if (!row.problem.empty()) problem = row.problem;
  }
};

void add_faults(const RankRow& rank, const History& history, const PcieNorms& pcie,
                std::vector<Finding>& findings) {
  const auto add = [&](const char* kind, Severity severity, Part part, const std::string& what,
                       std::map<std::string, double> figures = {}) {
    findings.push_back({.kind = kind,
                        .severity = severity,
                        .text = fmt::format("On {}, {}.", gpu_label(rank), what),
                        .hosts = {rank.host},
                        .device = rank.gpu_uuid,
                        .part = part,
                        .scope = Scope::device,
                        .ranks = {static_cast<int>(rank.rank)},
                        .figures = std::move(figures),
                        .pci_address = rank.gpu_pci_address});
  };
  if (history.ecc_uncorrected + history.ecc_corrected > 0) {
    add("ecc_errors", history.ecc_uncorrected > 0 ? Severity::fail : Severity::warn, Part::gpu,
        fmt::format("memory errors rose by {} uncorrected and {} corrected", history.ecc_uncorrected,
                    history.ecc_corrected),
        {{"uncorrected_errors", history.ecc_uncorrected}, {"corrected_errors", history.ecc_corrected}});
  }
  if (history.nvlink_errors > 0) {
    add("nvlink_errors", Severity::warn, Part::gpu_link,
        fmt::format("NVLink errors rose by {}", history.nvlink_errors), {{"errors", history.nvlink_errors}});
  }
  if (const TelemetryRow& row = history.most_throttled; row.throttled_share > 0) {
    const bool brief = row.throttled_share < telemetry_threshold::kBriefThrottle &&
                       row.throttle_reasons.find("hw_") == std::string::npos &&
                       row.throttle_reasons.find("brake") == std::string::npos;
    add("gpu_throttled", brief ? Severity::info : Severity::warn, Part::gpu,
        fmt::format("the clock was throttled ({}) in {} of a probe's readings", row.throttle_reasons,
                    base::format_percent(row.throttled_share)),
        {{"throttled_fraction", row.throttled_share}});
  }
  std::vector clauses{pcie.judge(pcie_link(rank.gpu_name, history.best_pcie))};
  for (const long xid : history.xids) clauses.push_back(xid_finding(xid));
  for (const std::optional<Finding>& clause : clauses) {
    if (clause) add(clause->kind.c_str(), clause->severity, clause->part, clause->text, clause->figures);
  }
  if (history.pcie_replays > telemetry_threshold::kMostReplays)
    add("pcie_errors", Severity::warn, Part::gpu_link,
        base::counted(history.pcie_replays, "PCIe packet was", "PCIe packets were") + " sent again in one test",
        {{"replays", history.pcie_replays}});
  if (history.mig)
    add("mig", Severity::info, Part::gpu, "MIG is on, so this is a slice, and no whole GPU's peak applies");
  if (history.problem == kGpuLost) add("gpu_lost", Severity::fail, Part::gpu, history.problem);
}

Finding ended_test(const std::vector<RankRow>& ranks, const GpuFaultRow& fault) {
  const RankRow& rank = ranks.at(static_cast<std::size_t>(fault.rank));
  const std::string addresses = fault.pci_addresses.empty() ? rank.gpu_pci_address : fault.pci_addresses;
  const auto culprit = std::ranges::find_if(ranks, [&](const RankRow& other) {
    return other.host == rank.host && other.gpu_pci_address == addresses;
  });
  const bool one = addresses.find(',') == std::string::npos;
  return {.kind = fault.kind,
          .severity = Severity::fail,
          .text = fmt::format("{} {} on {} ended the test: {}.", one ? "The GPU at" : "One of the GPUs at",
                              addresses, rank.host, fault.text),
          .hosts = {rank.host},
          .device = culprit != ranks.end() ? culprit->gpu_uuid : "",
          .part = Part::gpu,
          .scope = one ? Scope::device : Scope::host,
          .ranks = culprit != ranks.end() ? std::vector{static_cast<int>(culprit->rank)} : std::vector<int>{},
          .pci_address = addresses,
          .claim = fmt::format("{} {} on {} ended the test: it {}.", one ? "The GPU at" : "One of the GPUs at",
                               addresses, rank.host,
                               fault.kind == "wrong_data" ? "gave wrong results"
                               : fault.kind == "gpu_hung" ? "hung"
                                                          : "failed")};
}

}  // namespace

std::string gpu_label(const RankRow& rank) {
  if (rank.gpu_pci_address.empty()) return "a GPU on " + rank.host;
  return fmt::format("the GPU at {} on {}", rank.gpu_pci_address, rank.host);
}

GpuEvidence::GpuEvidence(const RunRecord& record, const std::string& probe)
    : ranks_(from_table<RankRow>(record.ranks)) {
  const ProbeRecord* found = record.find_probe(probe);
  if (found == nullptr) return;
  std::vector<PcieLink> links;
  for (const TelemetryRow& row : from_table<TelemetryRow>(found->table("telemetry"))) {
    const auto rank = static_cast<std::size_t>(row.rank);
    if (rank >= ranks_.size()) continue;
    rows_[rank] = row;
    links.push_back(pcie_link(ranks_[rank].gpu_name, row));
  }
  if (number_of(found->parameters, "pcie_loaded") == 1) pcie_.emplace(links);
}

double GpuEvidence::best_of_model(std::size_t rank, double TelemetryRow::*metric) const {
  for (const auto& [model, of, value] : best_) {
    if (of == metric && model == ranks_[rank].gpu_name) return value;
  }
  double best = NAN;
  for (const auto& [other, row] : rows_) {
    if (ranks_[other].gpu_name == ranks_[rank].gpu_name) best = std::fmax(best, row.*metric);
  }
  best_.emplace_back(ranks_[rank].gpu_name, metric, best);
  return best;
}

std::string GpuEvidence::clocks(std::size_t rank) const {
  const TelemetryRow* own = row(rank);
  if (own == nullptr || std::isnan(own->sm_clock_hz)) return "There is no telemetry to say why.";
  const std::string reasons = std::isnan(own->throttled_share) ? "unknown"
                              : own->throttle_reasons.empty()  ? "none"
                                                               : own->throttle_reasons;
  return fmt::format("The SM clock was {} of {}, the power {} W of {} W; throttle reasons: {}.",
                     megahertz(own->sm_clock_hz), megahertz(own->max_sm_clock_hz),
                     base::format_number(own->power_w), base::format_number(own->power_limit_w), reasons);
}

std::string GpuEvidence::sentence(std::size_t rank) const {
  const TelemetryRow* own = row(rank);
  if (own == nullptr || std::isnan(own->sm_clock_hz)) return "There is no telemetry to say why.";
  std::vector<std::string> signs;
  const auto lower = [&](const char* what, double TelemetryRow::*metric, const auto& show) {
    const double best = best_of_model(rank, metric);
    if (own->*metric < telemetry_threshold::kLowReading * best)
      signs.push_back(
          fmt::format("its {} {}, against {} on its best peer", what, show(own->*metric), show(best)));
  };
  lower("SM clock was", &TelemetryRow::sm_clock_hz, megahertz);
  lower("memory clock was", &TelemetryRow::memory_clock_hz, megahertz);
  lower("power limit is", &TelemetryRow::power_limit_w,
        [](double watts) { return base::format_number(watts) + " W"; });
  lower("active NVLinks number", &TelemetryRow::nvlinks_up, base::format_number);
  // The power cap is met by any GPU under a GEMM, so it is evidence only beside a lower clock.
  if (was_throttled(*own) || (!signs.empty() && !own->throttle_reasons.empty())) {
    signs.push_back("it was throttled (" + own->throttle_reasons + ")" +
                    (std::isnan(own->temperature_c) ? "" : fmt::format(" at {} C", own->temperature_c)));
  }
  if (const auto narrow = pcie_ ? pcie_->judge(pcie_link(ranks_[rank].gpu_name, *own)) : std::nullopt)
    signs.push_back(narrow->text);
  if (own->ecc_corrected > 0 || own->ecc_uncorrected > 0) signs.emplace_back("it had memory errors");
  if (own->nvlink_errors > 0) signs.emplace_back("it had NVLink errors");
  if (signs.empty()) return "Its telemetry shows no cause. " + clocks(rank);
  return fmt::format("Telemetry: {}.", base::join(signs, "; "));
}

std::vector<Finding> gpu_health_findings(const RunRecord& record) {
  const auto ranks = from_table<RankRow>(record.ranks);
  std::map<std::size_t, History> histories;
  for (const ProbeRecord& probe : record.probes) {
    for (const TelemetryRow& row : from_table<TelemetryRow>(probe.table("telemetry"))) {
      histories[static_cast<std::size_t>(row.rank)].add(row, number_of(probe.parameters, "pcie_loaded") == 1);
    }
  }
  std::vector<Finding> findings;
  for (const auto& fault : stored_rows<GpuFaultRow>(record, kGpuFaultsProbe, "gpus"))
    findings.push_back(ended_test(ranks, fault));
  std::vector<PcieLink> links;
  links.reserve(histories.size());
  for (const auto& [rank, history] : histories)
    links.push_back(pcie_link(ranks.at(rank).gpu_name, history.best_pcie));
  const PcieNorms pcie(links);
  std::map<std::string, std::vector<std::string>> unwatched;
  for (const auto& [rank, history] : histories) {
    add_faults(ranks.at(rank), history, pcie, findings);
    if (!history.problem.empty() && history.problem != kGpuLost)
      unwatched[history.problem].push_back(ranks[rank].host);
  }
  for (auto& [problem, hosts] : unwatched) {
    std::sort(hosts.begin(), hosts.end());
    hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
    findings.push_back(
        {.kind = "no_telemetry",
         .severity = Severity::warn,
         .text = fmt::format("There is no telemetry from {}: {}.", base::host_list(hosts), problem),
         .hosts = hosts,
         .part = Part::settings,
         .scope = Scope::host});
  }
  return findings;
}

}  // namespace stallmap::record
