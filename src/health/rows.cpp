#include "health/rows.hpp"

namespace stallmap::health {

std::vector<record::Field<NodeHealthRow>> NodeHealthRow::fields() {
  using Row = NodeHealthRow;
  return {
      {"host", "", "Host name", &Row::host},
      {"driver", "", "The version of NVIDIA's driver", &Row::driver},
      {"driver_state", "", "answered, not_asked, unavailable, broken or silent", &Row::driver_state},
      {"problem", "", "Why the driver did not answer", &Row::problem},
      {"uptime_seconds", "s", "Time since the node started", &Row::uptime_seconds},
      {"kernel_log", "", "Why the kernel's log could not be read; empty if it was", &Row::kernel_log},
      {"nvswitches", "count", "NVSwitches on the PCI bus", &Row::nvswitches},
      {"fabric_manager", "", "1 if Fabric Manager runs; NaN if other users' processes cannot be seen",
       &Row::fabric_manager},
      {"imex_channels", "count", "IMEX channels, which NVLink between nodes needs", &Row::imex_channels},
      {"ports_silent", "", "1 if sysfs did not answer for the NICs", &Row::ports_silent},
  };
}

std::vector<record::Field<KernelEventRow>> KernelEventRow::fields() {
  using Row = KernelEventRow;
  return {
      {"host", "", "Host name", &Row::host},
      {"pci_address", "", "The device's PCI address", &Row::pci_address},
      {"kind", "", "xid, sxid, init_failed or nic_health", &Row::kind},
      {"number", "", "The number of an Xid or SXid", &Row::number},
      {"fatal", "", "1 if the log calls it fatal", &Row::fatal},
      {"times", "count", "How often it is in the log", &Row::times},
      {"age_seconds", "s", "Time since it last happened", &Row::age_seconds},
  };
}

std::vector<record::Field<PortHealthRow>> PortHealthRow::fields() {
  using Row = PortHealthRow;
  return {
      {"host", "", "Host name", &Row::host},
      {"nic", "", "The port's name", &Row::nic},
      {"pci_address", "", "PCI address of the port's card", &Row::pci_address},
      {"state", "", "Link state, in the kernel's words", &Row::state},
      {"in_use", "", "1 if it shows the signs of a port that carries compute traffic", &Row::in_use},
      {"bytes_per_s", "bytes/s", "Its line rate", &Row::bytes_per_s},
      {"pcie_generation", "", "PCIe generation of the card's link", &Row::pcie_generation},
      {"pcie_width", "lanes", "PCIe lanes of the card's link", &Row::pcie_width},
      {"slot_pcie_generation", "",
       "The highest PCIe generation that the card and its slot both have; NaN in a virtual machine",
       &Row::slot_pcie_generation},
      {"slot_pcie_width", "lanes",
       "The most PCIe lanes that the card and its slot both have; NaN in a virtual machine",
       &Row::slot_pcie_width},
      {"narrow_bridge", "", "A bridge above it whose own link has lost lanes", &Row::narrow_bridge},
      {"pcie_fatal_errors", "count", "Fatal PCIe errors that the kernel has counted", &Row::pcie_fatal_errors},
      {"times_down", "count", "Times that the link went down since its counters were cleared",
       &Row::times_down},
      {"damaged", "count", "Bad symbols and packets since its counters were cleared", &Row::damaged},
      {"damaged_rise", "count", "Bad symbols and packets during the survey", &Row::damaged_rise},
  };
}

std::vector<record::Field<ExpectRow>> ExpectRow::fields() {
  using Row = ExpectRow;
  return {
      {"model", "", "The heading that the line is under", &Row::model},
      {"name", "", "The setting", &Row::name},
      {"value", "", "The value, as it was written", &Row::value},
  };
}

std::vector<record::Field<GpuIdentityRow>> GpuIdentityRow::fields() {
  using Row = GpuIdentityRow;
  return {
      {"host", "", "Host name", &Row::host},
      {"pci_address", "", "The GPU's PCI address", &Row::pci_address},
      {"name", "", "The GPU's model", &Row::name},
      {"serial", "", "The serial number of its board", &Row::serial},
      {"uuid", "", "The GPU's UUID, as nvidia-smi prints it", &Row::uuid},
      {"vbios", "", "The version of its firmware", &Row::vbios},
      {"part_number", "", "The part number of its board", &Row::part_number},
      {"module_id", "", "Its place on the baseboard", &Row::module_id},
      {"faults", "", "The kinds of the failures that name it, with commas", &Row::faults},
  };
}

std::vector<record::Field<ActionRow>> ActionRow::fields() {
  return {
      {"command", "",
       "A shell command. Its drain reason has the kind of finding, the part, its figure and the results file",
       &ActionRow::command},
  };
}

}  // namespace stallmap::health
