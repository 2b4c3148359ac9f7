#include "record/gpu_health.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/thresholds.hpp"

namespace stallmap::record {
namespace {

std::string megahertz(double hertz) {
  return base::format_number(hertz / 1e6) + " MHz";
}

bool narrow_pcie(const TelemetryRow& row) {
  return row.pcie_width < row.max_pcie_width || row.pcie_generation < row.max_pcie_generation;
}

std::string pcie_text(const TelemetryRow& row) {
  return fmt::format("its PCIe link ran at Gen{} x{} under load, of Gen{} x{}", row.pcie_generation,
                     row.pcie_width, row.max_pcie_generation, row.max_pcie_width);
}

/// One GPU's worst over all probes.
struct History {
  double ecc_corrected = 0;
  double ecc_uncorrected = 0;
  double nvlink_errors = 0;
  TelemetryRow most_throttled;
  TelemetryRow best_pcie;
  bool mig = false;
  std::string problem;

  void add(const TelemetryRow& row, bool pcie_loaded) {
    ecc_corrected += std::fmax(row.ecc_corrected, 0);
    ecc_uncorrected += std::fmax(row.ecc_uncorrected, 0);
    nvlink_errors += std::fmax(row.nvlink_errors, 0);
    if (row.throttled_share > std::fmax(most_throttled.throttled_share, 0)) most_throttled = row;
    // A link that reached its best under any load is sound.
    if (pcie_loaded && row.pcie_width > 0 && (std::isnan(best_pcie.pcie_width) || !narrow_pcie(row)))
      best_pcie = row;
    mig = mig || row.mig == 1;
    if (!row.problem.empty()) problem = row.problem;
  }
};

void add_faults(const RankRow& rank, const History& history, std::vector<Finding>& findings) {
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
                        .figures = std::move(figures)});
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
  if (const TelemetryRow& row = history.best_pcie; narrow_pcie(row)) {
    add("narrow_pcie", Severity::warn, Part::gpu_link, pcie_text(row),
        {{"generation", row.pcie_generation},
         {"lanes", row.pcie_width},
         {"best_generation", row.max_pcie_generation},
         {"best_lanes", row.max_pcie_width}});
  }
  if (history.mig)
    add("mig", Severity::info, Part::gpu, "MIG is on, so this is a slice, and no whole GPU's peak applies");
  if (history.problem == kGpuLost) add("gpu_lost", Severity::fail, Part::gpu, history.problem);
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
  rows_ = from_table<TelemetryRow>(found->table("telemetry"));
  if (rows_.size() != ranks_.size()) rows_.clear();
  pcie_loaded_ = number_of(found->parameters, "pcie_loaded") == 1;
}

double GpuEvidence::best_of_model(std::size_t rank, double TelemetryRow::*metric) const {
  for (const auto& [model, of, value] : best_) {
    if (of == metric && model == ranks_[rank].gpu_name) return value;
  }
  double best = NAN;
  for (std::size_t other = 0; other < rows_.size(); ++other) {
    if (ranks_[other].gpu_name == ranks_[rank].gpu_name) best = std::fmax(best, rows_[other].*metric);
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
  if (own->throttled_share > 0 || (!signs.empty() && !own->throttle_reasons.empty())) {
    signs.push_back("it was throttled (" + own->throttle_reasons + ")" +
                    (std::isnan(own->temperature_c) ? "" : fmt::format(" at {} C", own->temperature_c)));
  }
  if (pcie_loaded_ && narrow_pcie(*own)) signs.push_back(pcie_text(*own));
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
  std::map<std::string, std::vector<std::string>> unwatched;
  for (const auto& [rank, history] : histories) {
    add_faults(ranks.at(rank), history, findings);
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
