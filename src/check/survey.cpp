#include "health/survey.hpp"

#include <algorithm>
#include <thread>

#include "base/files.hpp"
#include "check/children.hpp"
#include "check/probes.hpp"
#include "collectives/links/links.hpp"
#include "world/machine.hpp"
#include "world/node_facts.hpp"
#include "world/ports.hpp"

namespace stallmap::check {
namespace {

double sum_of(const world::Counters& counters, std::initializer_list<const char*> names) {
  double sum = NAN;
  for (const char* name : names) {
    if (counters.contains(name)) sum = std::fmax(sum, 0) + static_cast<double>(counters.at(name));
  }
  return sum;
}

double damaged(const world::Counters& counters) {
  return sum_of(counters, {"symbol_error", "port_rcv_errors", "local_link_integrity_errors",
                           "link_error_recovery", "rx_crc_errors"});
}

std::vector<health::PortHealthRow> examine(const std::vector<record::PortRow>& ports, const Request& request) {
  const links::NodeNics node = links::own_nics();
  std::set<std::string> in_use;
  for (const auto* nic : links::choose_ports(node, request.nics, true).ports) in_use.insert(name_of(nic->port));
  std::vector<health::PortHealthRow> rows;
  for (const record::PortRow& port : ports) {
    const world::Counters counters = world::read_trouble_counters(port);
    const device::PcieState pcie =
        device::pcie_state(port.virtual_function == 1 ? "" : port.pci_address, false);
    // A carrier that comes back counts too, and so did its first coming.
    const double times_down =
        std::fmax(sum_of(counters, {"link_downed"}), std::floor(sum_of(counters, {"carrier_changes"}) / 2));
    rows.push_back({.host = request.host,
                    .nic = name_of(port),
                    .pci_address = port.pci_address,
                    .state = port.state,
                    .in_use = in_use.contains(name_of(port)) ? 1 : 0,
                    .bytes_per_s = port.bytes_per_s,
                    .pcie_generation = pcie.generation,
                    .pcie_width = pcie.width,
                    .slot_pcie_generation = pcie.slot_generation,
                    .slot_pcie_width = pcie.slot_width,
                    .narrow_bridge = pcie.narrow_bridge,
                    .pcie_fatal_errors = pcie.fatal_errors,
                    .times_down = times_down,
                    .damaged = damaged(counters)});
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  for (std::size_t at = 0; at < ports.size(); ++at)
    rows[at].damaged_rise = damaged(world::read_trouble_counters(ports[at])) - rows[at].damaged;
  return rows;
}

record::RunRecord survey_ports(const Request& request) {
  record::RunRecord found;
  std::vector<record::PortRow> ports = world::list_ports("/sys", "");
  for (record::PortRow& port : ports) port.host = request.host;
  std::vector<record::FactRow> facts = world::node_facts();
  for (record::FactRow& fact : facts) fact.host = request.host;
  found.ports = record::to_table(ports);
  found.probe(record::kHealthProbe).tables["ports"] = record::to_table(examine(ports, request));
  found.probe(record::kInventoryProbe).tables["facts"] = record::to_table(facts);
  return found;
}

record::RunRecord survey_gpus(const Request& request) {
  record::RunRecord found;
  found.probe(record::kHealthProbe).tables =
      health::tables_of({health::survey(request.host, request.survey_timeout)});
  return found;
}

/// NVML knows best. On Arm, the CPU's flags do not say.
bool is_virtual_machine(const std::vector<record::DriverGpuRow>& gpus) {
  for (const record::DriverGpuRow& gpu : gpus) {
    if (!std::isnan(gpu.virtualized)) return gpu.virtualized == 1;
  }
  return base::read_start("/proc/cpuinfo", 8192).value_or("").find(" hypervisor") != std::string::npos;
}

void require_named_ports(const Request& request, const record::RunRecord& record,
                         std::vector<health::PortHealthRow>& rows) {
  const auto ports = record::from_table<record::PortRow>(record.ports);
  for (const std::string& name : request.nics) {
    if (std::ranges::none_of(ports, [&](const record::PortRow& port) { return links::is_named(port, name); }))
      rows.push_back({.host = request.host, .nic = name, .state = "absent", .in_use = 1});
  }
}

}  // namespace

void survey_node(const Request& request, record::RunRecord& record) {
  record::NodeRow node = world::inspect_machine().node;
  node.host = request.host;
  record.nodes = record::to_table(std::vector{node});
  record.ranks = record::to_table(std::vector<record::RankRow>{});
  record.ports = record::to_table(std::vector<record::PortRow>{});
  const std::vector<Outcome> found =
      run_in_children({[&] { return survey_gpus(request); }, [&] { return survey_ports(request); }},
                      request.survey_timeout + std::chrono::seconds(1), "asking the driver and the kernel");
  for (const Outcome& outcome : found) {
    if (!outcome.record && !outcome.hung)
      throw base::MeasurementError(
          "the survey of the node crashed, perhaps inside NVIDIA's library; try nvidia-smi");
  }
  record::ProbeRecord probe{
      .name = record::kHealthProbe, .status = record::probe_status::kPassed, .backend = "nvml"};
  probe.tables = found[0].record ? found[0].record->probes.at(0).tables
                                 : health::tables_of({{{.host = request.host,
                                                        .driver_state = health::driver_state::kSilent,
                                                        .problem = "sysfs did not answer for the GPUs"}}});
  const auto gpus = record::from_table<record::DriverGpuRow>(probe.table("gpus"));
  auto nodes = record::from_table<health::NodeHealthRow>(probe.table("nodes"));
  nodes.at(0).ports_silent = found[1].record ? 0 : 1;
  probe.tables["nodes"] = record::to_table(nodes);
  if (const auto& own = found[1].record) {
    record.ports = own->ports;
    record.probe(record::kInventoryProbe) = *own->find_probe(record::kInventoryProbe);
    record.probe(record::kInventoryProbe).status = record::probe_status::kPassed;
    auto ports = record::stored_rows<health::PortHealthRow>(*own, record::kHealthProbe, "ports");
    for (health::PortHealthRow& port : ports) {
      if (!is_virtual_machine(gpus)) break;
      port.slot_pcie_generation = port.slot_pcie_width = NAN;
      port.narrow_bridge.clear();
    }
    require_named_ports(request, record, ports);
    probe.tables["ports"] = record::to_table(ports);
  }
  record.probe(probe.name) = probe;
  const auto any = [&](const auto& holds) { return std::ranges::any_of(gpus, holds); };
  if (!gpus.empty())
    record.settings["device"] =
        any([](const record::DriverGpuRow& gpu) { return gpu.name.starts_with("Simulated"); }) ? "simulated"
                                                                                               : "cuda";
  if (!nodes[0].driver.empty()) record.environment["nvidia_driver"] = nodes[0].driver;
}

}  // namespace stallmap::check
