#include "record/inventory_rows.hpp"

#include "record/driver_rows.hpp"

namespace stallmap::record {

std::vector<Field<NodeRow>> NodeRow::fields() {
  return {
      {"host", "", "Host name", &NodeRow::host},
      {"ranks", "count", "Ranks on the node", &NodeRow::ranks},
      {"cpus", "count", "Hardware threads that are online", &NodeRow::cpus},
      {"cores", "count", "Physical cores", &NodeRow::cores},
      {"job_cpus", "count", "Hardware threads that at least one rank may run on", &NodeRow::job_cpus},
      {"numa_nodes", "count", "NUMA nodes", &NodeRow::numa_nodes},
      {"memory_bytes", "bytes", "Memory, or the job's cgroup limit if that is less", &NodeRow::memory_bytes},
      {"cpu_model", "", "Processor model", &NodeRow::cpu_model},
      {"kernel", "", "Kernel release", &NodeRow::kernel},
      {"switch_path", "", "The node's switches, from SLURM_TOPOLOGY_ADDR where Slurm sets it",
       &NodeRow::switch_path},
      {"switch_pattern", "", "What each part of switch_path is, from SLURM_TOPOLOGY_ADDR_PATTERN",
       &NodeRow::switch_pattern},
  };
}

std::vector<Field<RankRow>> RankRow::fields() {
  return {
      {"rank", "", "MPI rank", &RankRow::rank},
      {"host", "", "Host name; empty for a rank of a watched job that was not seen", &RankRow::host},
      {"local_rank", "", "Position among the ranks of its node", &RankRow::local_rank},
      {"cpu_list", "", "Hardware threads that the rank may run on", &RankRow::cpu_list},
      {"cores", "count", "Physical cores that cpu_list touches", &RankRow::cores},
      {"cpu_quota", "CPUs", "The cgroup's CPU quota; NaN if there is none", &RankRow::cpu_quota},
      {"cpu_allowance", "CPUs", "The rank's share of its CPUs and of its quota", &RankRow::cpu_allowance},
      {"numa_node", "", "NUMA node of cpu_list; -1 if it spans several", &RankRow::numa_node},
      {"gpu_name", "", "GPU model; empty if emulated", &RankRow::gpu_name},
      {"gpu_uuid", "", "GPU UUID; empty if emulated", &RankRow::gpu_uuid},
      {"gpu_pci_address", "", "GPU PCI address; empty if emulated", &RankRow::gpu_pci_address},
  };
}

std::vector<Field<PortRow>> PortRow::fields() {
  return {
      {"host", "", "Host name", &PortRow::host},
      {"device", "", "RDMA device or network interface", &PortRow::device},
      {"port", "", "Port number on the device", &PortRow::port},
      {"link_layer", "", "InfiniBand or Ethernet", &PortRow::link_layer},
      {"guid", "", "Port GUID, or the MAC address of a plain interface", &PortRow::guid},
      {"state", "", "Link state, in the kernel's words", &PortRow::state},
      {"bytes_per_s", "bytes/s", "Advertised link rate; NaN if unknown", &PortRow::bytes_per_s},
      {"rail", "", "Position among the node's RDMA ports, or among its plain ones", &PortRow::rail},
      {"leaf_switch", "", "Slurm's leaf switch, for a node with one such port", &PortRow::leaf_switch},
      {"pci_address", "", "PCI address of the port's card", &PortRow::pci_address},
      {"interface", "", "The network interface of a RoCE port", &PortRow::interface},
      {"fabric", "", "efa or slingshot, where only libfabric can drive it", &PortRow::fabric},
      {"sm_lid", "", "Its subnet manager's address; -1 if it has none", &PortRow::sm_lid},
      {"virtual_function", "boolean", "Whether its device is a virtual function of another",
       &PortRow::virtual_function},
  };
}

bool is_rdma(const PortRow& port) {
  return !port.state.empty() && port.state.front() >= 'A' && port.state.front() <= 'Z';
}

bool is_up(const std::string& state) {
  return state == "ACTIVE" || state == "up";
}

std::string name_of(const PortRow& port) {
  return is_rdma(port) ? port.device + ":" + std::to_string(port.port) : port.device;
}

std::vector<Field<FactRow>> FactRow::fields() {
  return {
      {"host", "", "Host name; empty for the whole job", &FactRow::host},
      {"name", "", "What the fact is about", &FactRow::name},
      {"value", "", "The fact, as text", &FactRow::value},
  };
}

std::vector<Field<SilentPairRow>> SilentPairRow::fields() {
  return {
      {"nic", "", "The network interface", &SilentPairRow::nic},
      {"source", "", "One host of the pair", &SilentPairRow::source},
      {"target", "", "The other host of the pair", &SilentPairRow::target},
  };
}

std::vector<FactRow> facts_of(const RunRecord& record) {
  std::vector<FactRow> facts = stored_rows<FactRow>(record, kInventoryProbe, "facts");
  for (const NodeRow& node : from_table<NodeRow>(record.nodes)) {
    if (node.cpus > 0)
      facts.insert(facts.end(), {{.host = node.host, .name = "cpu_model", .value = node.cpu_model},
                                 {.host = node.host, .name = "cpus", .value = std::to_string(node.cpus)},
                                 {.host = node.host, .name = "kernel", .value = node.kernel}});
  }
  const auto gpus = stored_rows<DriverGpuRow>(record, kHealthProbe, "gpus");
  std::map<std::string, long> counts;
  for (const DriverGpuRow& gpu : gpus) ++counts[gpu.host];
  // The driver also counts GPUs that are on no bus which this process sees.
  for (FactRow& fact : facts) {
    if (fact.name == "gpus")
      fact.value = std::to_string(std::max(std::strtol(fact.value.c_str(), nullptr, 10), counts[fact.host]));
  }
  for (const DriverGpuRow& gpu : gpus) {
    if (!gpu.vbios.empty())
      facts.push_back({.host = gpu.host, .name = "vbios " + gpu.pci_address, .value = gpu.vbios});
    if (gpu.nvlinks_up >= 0 && gpu.mig != 1)
      facts.push_back({.host = gpu.host,
                       .name = "nvlinks " + gpu.pci_address,
                       .value = std::to_string(whole(gpu.nvlinks_up))});
  }
  return facts;
}

}  // namespace stallmap::record
