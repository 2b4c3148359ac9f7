#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "health/judge.hpp"
#include "health/judge/thresholds.hpp"
#include "record/inventory_rows.hpp"
#include "record/outliers.hpp"

namespace stallmap::health {
namespace {

using record::Severity;

void check_port(const PortHealthRow& port, double usual_rate, double hours,
                std::vector<record::Finding>& findings) {
  const auto add = [&](bool holds, const char* kind, Severity severity, const std::string& text,
                       const std::map<std::string, double>& figures = {}) {
    if (holds)
      findings.push_back({.kind = kind,
                          .severity = severity,
                          .text = fmt::format("{} on {} {}.", port.nic, port.host, text),
                          .hosts = {port.host},
                          .device = port.nic,
                          .part = record::Part::link,
                          .scope = record::Scope::device,
                          .figures = figures,
                          .pci_address = port.pci_address});
  };
  const bool up = record::is_up(port.state);
  const Severity severity = port.in_use == 1 ? Severity::fail : Severity::warn;
  add(port.in_use == 1 && !up, "port_down", severity,
      fmt::format(
          "is {}; {}", port.state,
          port.state == "INIT" ? "no subnet manager has set it up" : "check its cable and its switch port"));
  if (!up) return;
  add(port.in_use == 1 && port.bytes_per_s < usual_rate, "slow_port", severity,
      fmt::format("has linked at {} Gbit/s, and the node's similar ports at {}; check its cable",
                  port.bytes_per_s / 125e6, usual_rate / 125e6),
      {{"gbit", port.bytes_per_s / 125e6}, {"best_gbit", usual_rate / 125e6}});
  add(port.pcie_width < port.slot_pcie_width, "narrow_pcie", severity,
      fmt::format("has {}, and its slot has {}; reseat the card", base::counted(port.pcie_width, "PCIe lane"),
                  port.slot_pcie_width),
      {{"lanes", port.pcie_width}, {"best_lanes", port.slot_pcie_width}});
  add(port.pcie_generation < port.slot_pcie_generation && !(port.pcie_width < port.slot_pcie_width),
      "narrow_pcie", Severity::warn,
      fmt::format("runs at PCIe Gen{}, and its slot has Gen{}", port.pcie_generation,
                  port.slot_pcie_generation),
      {{"generation", port.pcie_generation}, {"best_generation", port.slot_pcie_generation}});
  add(!port.narrow_bridge.empty(), "narrow_bridge", Severity::warn,
      "is below a PCIe switch, at " + port.narrow_bridge + ", that uses fewer lanes than it could");
  add(port.pcie_fatal_errors > 0, "pcie_errors", severity, "has had fatal PCIe errors",
      {{"fatal_errors", port.pcie_fatal_errors}});
  add(port.times_down >= threshold::kMostDownsInDay * hours / 24, "link_flapped", Severity::warn,
      "has gone down " + base::counted(port.times_down, "time"), {{"times", port.times_down}});
  add(port.damaged_rise > 0 || port.damaged > threshold::kMostDamagedInHour * hours, "link_errors",
      Severity::warn,
      fmt::format("has counted {}{}",
                  base::counted(port.damaged, "bad symbol or packet", "bad symbols or packets"),
                  port.damaged_rise > 0 ? ", and they are rising" : ""),
      {{"errors", port.damaged}});
}

}  // namespace

void add_port_findings(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  const auto ports = record::stored_rows<PortHealthRow>(record, record::kHealthProbe, "ports");
  std::vector<double> rates;
  for (const PortHealthRow& port : ports) {
    if (port.in_use == 1 && record::is_up(port.state)) rates.push_back(port.bytes_per_s);
  }
  for (const auto& node : record::stored_rows<NodeHealthRow>(record, record::kHealthProbe, "nodes")) {
    const double hours = std::fmax(node.uptime_seconds, threshold::kLeastUptimeSeconds) / 3600;
    for (const PortHealthRow& port : ports)
      check_port(port, record::typical_of(record::Measure::rate, rates), hours, diagnosis.findings);
    if (node.ports_silent == 1)
      diagnosis.findings.push_back(
          {.kind = "nic_hung",
           .severity = Severity::fail,
           .text = fmt::format(
               "On {}, the state of the NICs could not be read in time; the firmware of one may hang.",
               node.host),
           .hosts = {node.host},
           .part = record::Part::link,
           .scope = record::Scope::host});
  }
  for (const auto& event : record::stored_rows<KernelEventRow>(record, record::kHealthProbe, "events")) {
    if (event.kind == "nic_health")
      diagnosis.findings.push_back(
          {.kind = "nic_health",
           .severity = Severity::warn,
           .text =
               fmt::format("The kernel's log has a firmware or heat alarm of the NIC at {} on {}, from {} ago.",
                           event.pci_address, event.host,
                           base::format_duration(base::Seconds(std::round(event.age_seconds)))),
           .hosts = {event.host},
           .device = event.pci_address,
           .part = record::Part::link,
           .scope = record::Scope::device,
           .pci_address = event.pci_address});
  }
}

}  // namespace stallmap::health
