#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "health/judge.hpp"
#include "health/judge/gpu_faults.hpp"
#include "health/judge/thresholds.hpp"
#include "record/gpu_health.hpp"
#include "record/xid.hpp"

namespace stallmap::health {
namespace {

using record::DriverGpuRow;
using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;
using Gpus = std::vector<DriverGpuRow>;
namespace state = record::gpu_state;

std::string place_of(const DriverGpuRow& gpu) {
  return gpu.pci_address.empty() ? fmt::format("number {}", gpu.index) : gpu.pci_address;
}

Finding of_gpu(const DriverGpuRow& gpu, Finding clause) {
  clause.text = fmt::format("On the GPU at {} on {}, {}.", place_of(gpu), gpu.host, clause.text);
  clause.hosts = {gpu.host};
  clause.device = gpu.uuid.empty() ? place_of(gpu) : gpu.uuid;
  clause.scope = Scope::device;
  clause.pci_address = gpu.pci_address;
  return clause;
}

/// Notes that many hosts share are told once.
class HostNotes {
 public:
  void add(bool holds, const std::string& host, const char* kind, Severity severity, const std::string& clause,
           Part part = Part::settings) {
    if (holds) notes_[{kind, clause, severity, part}].push_back(host);
  }
  void append_to(std::vector<Finding>& findings) const {
    for (const auto& [note, hosts] : notes_) {
      const auto& [kind, clause, severity, part] = note;
      findings.push_back({.kind = kind,
                          .severity = severity,
                          .text = fmt::format("On {}, {}.", base::host_list(hosts), clause),
                          .hosts = hosts,
                          .part = part,
                          .scope = Scope::host});
    }
  }

 private:
  std::map<std::tuple<std::string, std::string, Severity, Part>, std::vector<std::string>> notes_;
};

std::size_t count_in(const Gpus& gpus, const char* its_state) {
  return static_cast<std::size_t>(std::ranges::count(gpus, its_state, &DriverGpuRow::state));
}

void check_driver(const NodeHealthRow& node, const Gpus& gpus, HostNotes& notes) {
  const auto is = [&](const char* its_state) { return node.driver_state == its_state; };
  const bool none_bound = !gpus.empty() && count_in(gpus, state::kNoDriver) == gpus.size();
  notes.add(
      none_bound, node.host, "no_driver", Severity::fail,
      fmt::format("NVIDIA's driver is not bound to the node's {}; load it", base::counted(gpus.size(), "GPU")),
      Part::gpu);
  notes.add(is(driver_state::kBroken) && !none_bound, node.host, "broken_driver", Severity::fail, node.problem,
            Part::gpu);
  notes.add(is(driver_state::kSilent), node.host, "driver_hung", Severity::fail,
            "NVIDIA's driver hangs: " + node.problem, Part::gpu);
  notes.add(count_in(gpus, state::kSilent) > 1, node.host, "driver_hung", Severity::fail,
            fmt::format("{} of the GPUs did not answer; one that hangs can hold up the others",
                        count_in(gpus, state::kSilent)),
            Part::gpu);
  notes.add(is(driver_state::kUnavailable) && count_in(gpus, state::kNotAsked) > 0, node.host, "not_tested",
            Severity::warn, "the GPUs were not asked how they are: " + node.problem, Part::measurement);
  const std::size_t hidden = count_in(gpus, state::kHidden);
  notes.add(
      hidden > 0, node.host, "not_tested", Severity::warn,
      fmt::format("{} of the GPUs {} hidden from this process, by a cgroup, a container or a virtual machine",
                  hidden, hidden == 1 ? "is" : "are"),
      Part::measurement);
}

void check_services(const NodeHealthRow& node, const Gpus& gpus, HostNotes& notes) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(gpus, holds); };
  const bool virtualized = any([](const DriverGpuRow& gpu) { return gpu.virtualized == 1; });
  notes.add(node.fabric_manager == 0 && count_in(gpus, state::kAnswered) > 1, node.host, "fabric_manager",
            virtualized ? Severity::warn : Severity::fail,
            "there are NVSwitches, and nvidia-fabricmanager is not running", Part::gpu_link);
  notes.add(node.imex_channels == 0 && any([](const DriverGpuRow& gpu) { return !gpu.nvlink_domain.empty(); }),
            node.host, "no_imex", Severity::info,
            "there is no IMEX channel, which NVLink between nodes needs; some sites make one for each job");
  notes.add(any([](const DriverGpuRow& gpu) { return gpu.persistence == 0; }), node.host, "persistence_off",
            Severity::warn,
            "persistence mode is off, which slows every start and clears the counts of errors; run "
            "nvidia-persistenced");
  notes.add(any([](const DriverGpuRow& gpu) { return gpu.ecc_enabled == 0; }), node.host, "ecc_off",
            Severity::warn, "ECC is off, so memory errors go unseen");
  notes.add(any([](const DriverGpuRow& gpu) { return gpu.graphics_processes > 0; }), node.host,
            "graphics_running", Severity::warn, "a graphics process holds a GPU");
  notes.add(!node.kernel_log.empty() && !gpus.empty(), node.host, "no_kernel_log", Severity::info,
            "Xid events from before the run could not be read (" + node.kernel_log + ")", Part::measurement);
  std::set<std::pair<std::string, std::string>> firmware;
  std::set<std::string> models;
  for (const DriverGpuRow& gpu : gpus) {
    if (gpu.vbios.empty()) continue;
    firmware.emplace(gpu.name, gpu.vbios);
    models.insert(gpu.name);
  }
  notes.add(firmware.size() > models.size(), node.host, "mixed_vbios", Severity::warn,
            "similar GPUs have different VBIOS versions");
}

/// Baseboards hold 1, 2, 4, 8 or 16 GPUs. A container or a virtual machine may have been given any number.
void check_board(const NodeHealthRow& node, const Gpus& gpus, HostNotes& notes) {
  std::set<std::string> domains;
  bool whole_board = !gpus.empty();
  for (const DriverGpuRow& gpu : gpus) {
    if (gpu.state != state::kAnswered) continue;
    whole_board = whole_board && gpu.baseboard == 1;
    if (!gpu.nvlink_domain.empty()) domains.insert(gpu.nvlink_domain);
  }
  const bool bare = node.nvswitches > 0 && std::ranges::count(gpus, 1, &DriverGpuRow::virtualized) == 0;
  notes.add(whole_board && count_in(gpus, state::kAnswered) > 0 && !std::has_single_bit(gpus.size()), node.host,
            "missing_gpu", bare ? Severity::fail : Severity::warn,
            fmt::format("there are {} GPUs, and no baseboard has that number", gpus.size()), Part::gpu);
  notes.add(domains.size() > 1, node.host, "split_fabric", Severity::warn,
            "the GPUs are in different NVLink cliques", Part::gpu_link);
}

void check_states(const Gpus& gpus, std::vector<Finding>& findings) {
  for (const DriverGpuRow& gpu : gpus) {
    const char* kind = gpu.state == state::kLost                                            ? "gpu_lost"
                       : gpu.state == state::kSilent && count_in(gpus, state::kSilent) == 1 ? "gpu_hung"
                       : gpu.state == state::kNoDriver && count_in(gpus, state::kNoDriver) < gpus.size()
                           ? "no_driver"
                           : nullptr;
    if (kind == nullptr) continue;
    Finding finding = of_gpu(gpu, {.kind = kind, .severity = Severity::fail, .part = Part::gpu});
    finding.text = fmt::format("The GPU at {} on {} does not work: {}.", place_of(gpu), gpu.host, gpu.problem);
    findings.push_back(std::move(finding));
  }
}

std::optional<Finding> logged(const KernelEventRow& event, const Gpus& gpus, double recent) {
  std::optional<Finding> clause;
  if (event.kind == "xid") clause = record::xid_finding(event.number, event.fatal == 1);
  if (event.kind == "init_failed")
    clause = {.kind = "init_failed",
              .severity = Severity::warn,
              .text = "the driver failed to start it",
              .part = Part::gpu};
  if (event.kind == "sxid")
    clause = {.kind = "sxid",
              .severity = event.fatal == 1 ? Severity::fail : Severity::warn,
              .text = fmt::format("the driver reported SXid {}", event.number),
              .part = Part::gpu_link,
              .figures = {{"number", static_cast<double>(event.number)}}};
  if (!clause) return std::nullopt;
  if (event.age_seconds > recent)
    clause->severity = clause->severity == Severity::fail ? Severity::warn : Severity::info;
  clause->text += fmt::format(", {} ago", base::format_duration(base::Seconds(std::round(event.age_seconds))));
  const auto gpu = std::ranges::find(gpus, event.pci_address, &DriverGpuRow::pci_address);
  Finding finding = of_gpu(
      gpu != gpus.end() ? *gpu : DriverGpuRow{.host = event.host, .pci_address = event.pci_address}, *clause);
  if (event.kind == "sxid")
    finding.text = fmt::format("On the NVSwitch at {} on {}, {}.", event.pci_address, event.host, clause->text);
  return finding;
}

/// By host.
std::map<std::string, Gpus> gpus_within(const record::RunRecord& record, Reach reach) {
  std::set<std::pair<std::string, std::string>> used;
  for (const auto& rank : record::from_table<record::RankRow>(record.ranks))
    used.emplace(rank.host, rank.gpu_pci_address);
  std::map<std::string, Gpus> nodes;
  for (const auto& gpu : record::stored_rows<DriverGpuRow>(record, record::kHealthProbe, "gpus")) {
    if (reach == Reach::whole_nodes || used.contains({gpu.host, gpu.pci_address}))
      nodes[gpu.host].push_back(gpu);
  }
  return nodes;
}

}  // namespace

void add_gpu_findings(const record::RunRecord& record, Reach reach, record::Diagnosis& diagnosis) {
  std::vector<Finding>& findings = diagnosis.findings;
  std::map<std::string, Gpus> gpus = gpus_within(record, reach);
  std::vector<record::PcieLink> links;
  for (const auto& entry : gpus)
    std::ranges::transform(entry.second, std::back_inserter(links), idle_pcie_link);
  const record::PcieNorms pcie(links);
  HostNotes notes;
  for (const auto& node : record::stored_rows<NodeHealthRow>(record, record::kHealthProbe, "nodes")) {
    const Gpus& own = gpus[node.host];
    if (reach == Reach::whole_nodes) {
      check_driver(node, own, notes);
      check_board(node, own, notes);
    }
    check_services(node, own, notes);
    check_states(own, findings);
    for (const DriverGpuRow& gpu : own) {
      if (gpu.state != state::kAnswered) continue;
      for (Finding& clause : faults_of(gpu, {&node, &own, &pcie}))
        findings.push_back(of_gpu(gpu, std::move(clause)));
    }
  }
  notes.append_to(findings);
  const double since = record::number_of(record.settings, "since_seconds");
  for (const auto& event : record::stored_rows<KernelEventRow>(record, record::kHealthProbe, "events")) {
    const Gpus& own = gpus[event.host];
    if (reach == Reach::job_gpus && std::ranges::count(own, event.pci_address, &DriverGpuRow::pci_address) == 0)
      continue;
    if (auto finding = logged(event, own, std::isnan(since) ? threshold::kRecentSeconds : since))
      findings.push_back(std::move(*finding));
  }
  std::ranges::move(record::gpu_health_findings(record), std::back_inserter(findings));
  if (record.find_probe(record::kHealthProbe) != nullptr) diagnosis.thresholds.merge(threshold::all());
}

}  // namespace stallmap::health
