#include "check/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "check/judge/thresholds.hpp"
#include "check/rows.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "health/judge.hpp"
#include "record/gpu_health.hpp"
#include "record/outliers.hpp"

namespace stallmap::check {
namespace {

using record::DriverGpuRow;
using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;

void adopt(const record::Diagnosis& found, const char* table, record::Diagnosis& diagnosis) {
  diagnosis.findings.insert(diagnosis.findings.end(), found.findings.begin(), found.findings.end());
  diagnosis.tables[table] = found.table(table);
  diagnosis.thresholds.insert(found.thresholds.begin(), found.thresholds.end());
}

void note(const char* kind, const std::string& text, std::vector<Finding>& findings) {
  findings.push_back({.kind = kind, .severity = Severity::warn, .text = text, .part = Part::measurement});
}

void add_untested(const record::RunRecord& record, std::vector<Finding>& findings) {
  const auto loads = record::stored_rows<LoadRow>(record, kLoadProbe, "gpus");
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> untested;
  for (const LoadRow& load : loads) {
    if (load.outcome == outcome::kLeftAlone || load.outcome == outcome::kImpossible)
      untested[{load.outcome, load.reason}].push_back(load.pci_address);
  }
  for (const auto& [why, addresses] : untested)
    note(why.first == outcome::kImpossible ? "incomplete" : "not_tested",
         fmt::format("No load was put on the {} at {}: {}.", addresses.size() == 1 ? "GPU" : "GPUs",
                     base::join(addresses, ", "), why.second),
         findings);
  if (!loads.empty() && std::ranges::count(loads, outcome::kLeftAlone, &LoadRow::outcome) == std::ssize(loads))
    note("incomplete", "No GPU was loaded: " + loads.front().reason + ".", findings);
  const record::ProbeRecord* paths = record.find_probe(peer::peer_probe::kPaths);
  if (const std::string why =
          paths != nullptr && !paths->reason.empty() ? paths->reason : peer::why_unfinished(record);
      !why.empty())
    note("not_tested", "Not all copies between the GPUs and the host were timed: " + why + ".", findings);
  if (const record::ProbeRecord* ports = record.find_probe(kLoopbackProbe);
      ports != nullptr && !ports->reason.empty())
    note("not_tested", "No load was put on the ports: " + ports->reason + ".", findings);
  const auto gpus = record::stored_rows<DriverGpuRow>(record, record::kHealthProbe, "gpus");
  if (const auto unasked = std::ranges::find(gpus, record::gpu_state::kNotAsked, &DriverGpuRow::state);
      unasked != gpus.end())
    note("incomplete", "No GPU was tested: " + unasked->problem + ".", findings);
}

void check_power(const record::RunRecord& record, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.figures.contains("throttled_fraction") &&
        finding.figures.at("throttled_fraction") >= threshold::kThrottledFail)
      finding.severity = Severity::fail;
  }
  if (record::number_of(record.settings, "level") != 3) return;
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  for (const auto& row : record::stored_rows<record::TelemetryRow>(
           record, std::string(gpu::gpu_probe::kGemm) + "bf16", "telemetry")) {
    const record::RankRow& gpu = ranks.at(static_cast<std::size_t>(row.rank));
    if (row.power_w < threshold::kLeastPower * row.power_limit_w)
      findings.push_back(
          {.kind = "low_power",
           .severity = Severity::warn,
           .text = fmt::format("Under a long matrix multiplication, {} drew only {:.0f} W of {:.0f} W.",
                               record::gpu_label(gpu), row.power_w, row.power_limit_w),
           .hosts = {gpu.host},
           .device = gpu.gpu_uuid,
           .part = Part::gpu,
           .scope = Scope::device,
           .figures = {{"power_w", row.power_w}, {"power_limit_w", row.power_limit_w}}});
  }
}

void check_loopback(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  const auto ports = record::stored_rows<LoopbackRow>(record, kLoopbackProbe, "ports");
  std::vector<record::LikeParts<std::string>::Reading> rates;
  rates.reserve(ports.size());
  for (const LoopbackRow& port : ports) rates.push_back({.id = port.nic, .value = port.bytes_per_s});
  const record::LikeParts<std::string> like(record::Measure::rate, rates);
  for (const LoopbackRow& port : ports) {
    const std::string memory =
        port.gpu_pci_address.empty() ? "host memory" : "the GPU at " + port.gpu_pci_address;
    Finding finding{.kind = "loopback_failed",
                    .severity = Severity::warn,
                    .text = fmt::format("{} on {} cannot write to itself from {}: {}.", port.nic, port.host,
                                        memory, port.problem),
                    .hosts = {port.host},
                    .device = port.nic,
                    .part = Part::link,
                    .scope = Scope::device,
                    .pci_address = port.pci_address};
    if (const record::Standing standing = like.of(port.nic); standing.below(threshold::kSlowLoopback)) {
      finding.kind = "slow_loopback";
      finding.text = fmt::format(
          "{} on {} writes to itself from {} at {}, and similar ports at {}; check its PCIe link, and ACS.",
          port.nic, port.host, memory, base::format_rate(port.bytes_per_s),
          base::format_rate(standing.typical));
      finding.figures = {{"of_typical_ratio", standing.ratio}};
    }
    if (!port.problem.empty() || !finding.figures.empty()) diagnosis.findings.push_back(std::move(finding));
  }
  diagnosis.tables["loopback"] = record::to_table(ports);
}

CheckRow totals_of(const record::RunRecord& record) {
  const auto gpus = record::stored_rows<DriverGpuRow>(record, record::kHealthProbe, "gpus");
  const auto loads = record::stored_rows<LoadRow>(record, kLoadProbe, "gpus");
  const auto level = record::whole(std::fmax(record::number_of(record.settings, "level"), 1));
  return {.level = level,
          .gpus = level == 1 ? std::ranges::count(gpus, record::gpu_state::kAnswered, &DriverGpuRow::state)
                             : std::ranges::count(loads, outcome::kTested, &LoadRow::outcome),
          .ports = std::ranges::count_if(record::from_table<record::PortRow>(record.ports),
                                         [](const record::PortRow& port) { return is_up(port); })};
}

std::string pass_line(const record::RunRecord& record, const CheckRow& totals,
                      const std::vector<Finding>& findings) {
  const auto all = record::stored_rows<DriverGpuRow>(record, record::kHealthProbe, "gpus").size();
  const auto tested = static_cast<std::size_t>(totals.gpus);
  std::set<std::string> warnings;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::warn) warnings.insert(finding.kind);
  }
  const bool no_log = std::ranges::count(findings, "no_kernel_log", &Finding::kind) > 0;
  const std::string ports = base::counted(totals.ports, "network port");
  const std::string parts = all == 0
                                ? ports
                                : fmt::format("{}{} and {}", tested < all ? fmt::format("{} of ", tested) : "",
                                              base::counted(all, "GPU"), ports);
  return fmt::format(
      "PASS: {} showed no fault at level {}{}{}{}", parts, totals.level,
      all == 0 ? "; the node has no GPU" : "", no_log ? "; the kernel's log could not be read" : "",
      warnings.empty() ? "" : "; warnings: " + base::join({warnings.begin(), warnings.end()}, ", "));
}

void conclude(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  std::ranges::stable_sort(diagnosis.findings, std::greater(), &Finding::severity);
  CheckRow totals = totals_of(record);
  const auto gap = std::ranges::find(diagnosis.findings, "incomplete", &Finding::kind);
  if (const auto reasons = health::drain_reasons(diagnosis); !reasons.empty()) {
    totals.result = "fail";
    totals.reason = reasons.begin()->second;
    diagnosis.headline = "FAIL: " + totals.reason;
  } else if (gap != diagnosis.findings.end() || record.status != record::run_status::kComplete) {
    totals.result = "incomplete";
    diagnosis.headline = "INCOMPLETE: " + (gap != diagnosis.findings.end() ? gap->text : record.error);
  } else {
    totals.result = "pass";
    diagnosis.headline = pass_line(record, totals, diagnosis.findings);
    if (std::ranges::count(diagnosis.findings, Severity::warn, &Finding::severity) == 0)
      diagnosis.next_step = "Nothing; the node can take jobs.";
  }
  if (record::text_of(record.settings, "device") == "simulated") diagnosis.headline += " (simulated GPUs)";
  std::ranges::replace(diagnosis.headline, '\n', ' ');
  diagnosis.tables["check"] = record::to_table(std::vector{totals});
  diagnosis.single_rows.insert("check");
  diagnosis.tables["actions"] =
      record::to_table(health::actions_for(diagnosis, record::text_of(record.settings, "results_file")));
}

}  // namespace

record::Diagnosis diagnose_check(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = threshold::all();
  health::add_gpu_findings(record, health::Reach::whole_nodes, diagnosis);
  health::add_port_findings(record, diagnosis);
  if (record.find_probe(gpu::gpu_probe::kHardware) != nullptr)
    adopt(gpu::diagnose_gpu(record), "results", diagnosis);
  if (const record::Diagnosis copies = peer::diagnose_inside_nodes(record); !copies.tables.empty())
    adopt(copies, "copies", diagnosis);
  check_power(record, diagnosis.findings);
  check_loopback(record, diagnosis);
  add_untested(record, diagnosis.findings);
  record::Figures figures;
  add_figures(record, diagnosis, figures);
  std::ranges::move(health::unmet_expectations(record, figures, diagnosis.findings),
                    std::back_inserter(diagnosis.findings));
  health::identify_gpus(record, diagnosis);
  conclude(record, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::check
