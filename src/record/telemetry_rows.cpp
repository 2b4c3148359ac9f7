#include "record/telemetry_rows.hpp"

namespace stallmap::record {
namespace {

template <class Row>
std::vector<Field<Row>> with_state(std::vector<Field<Row>> fields) {
  const auto add = [&](const char* name, const char* units, const char* description, double Row::*member) {
    fields.push_back({name, units, description, member});
  };
  add("sm_activity", "fraction", "Share of the SMs that had work; Hopper and later", &Row::sm_activity);
  add("tensor_activity", "fraction", "Share of the time that tensor cores were busy; Hopper and later",
      &Row::tensor_activity);
  add("dram_activity", "fraction", "Share of the memory's peak bandwidth in use; Hopper and later",
      &Row::dram_activity);
  add("kernel_time_share", "fraction", "Share of the time in which any kernel ran", &Row::kernel_time_share);
  add("memory_time_share", "fraction", "Share of the time in which memory was read or written",
      &Row::memory_time_share);
  add("sm_clock_hz", "Hz", "SM clock", &Row::sm_clock_hz);
  add("memory_clock_hz", "Hz", "Memory clock", &Row::memory_clock_hz);
  add("temperature_c", "degC", "Die temperature", &Row::temperature_c);
  add("power_w", "W", "Power draw", &Row::power_w);
  add("memory_used_bytes", "bytes", "GPU memory in use, by all processes", &Row::memory_used_bytes);
  add("pcie_generation", "", "PCIe generation; it may drop when the link is idle", &Row::pcie_generation);
  add("pcie_width", "lanes", "PCIe width; it may drop when the link is idle", &Row::pcie_width);
  return fields;
}

}  // namespace

std::vector<Field<TelemetrySampleRow>> TelemetrySampleRow::fields() {
  return with_state<TelemetrySampleRow>({
      {"rank", "", "MPI rank", &TelemetrySampleRow::rank},
      {"seconds", "s", "Time since the probe began", &TelemetrySampleRow::seconds},
  });
}

std::vector<Field<TelemetryRow>> TelemetryRow::fields() {
  using Row = TelemetryRow;
  return with_state<Row>({
      {"rank", "", "MPI rank", &Row::rank},
      {"samples", "count", "Readings taken", &Row::samples},
      {"seconds", "s", "How long the GPU was watched", &Row::seconds},
      {"peak_power_w", "W", "The highest reading of the power draw", &Row::peak_power_w},
      {"power_limit_w", "W", "The power cap in force", &Row::power_limit_w},
      {"energy_j", "J", "Energy used, by the GPU's own counter; NaN for under a second", &Row::energy_j},
      {"max_sm_clock_hz", "Hz", "The model's highest SM clock", &Row::max_sm_clock_hz},
      {"max_memory_clock_hz", "Hz", "The model's highest memory clock", &Row::max_memory_clock_hz},
      {"throttle_reasons", "", "Every reason seen for a lowered clock, with commas", &Row::throttle_reasons},
      {"throttled_share", "fraction", "Share of the readings with a thermal or hardware slowdown",
       &Row::throttled_share},
      {"max_pcie_generation", "", "The highest PCIe generation that NVML states, which need not be the slot's",
       &Row::max_pcie_generation},
      {"max_pcie_width", "lanes", "The most PCIe lanes that NVML states, which need not be the slot's",
       &Row::max_pcie_width},
      {"nvlinks_up", "count", "NVLinks that are active, or asleep", &Row::nvlinks_up},
      {"nvlinks_down", "count", "NVLinks that exist, and are neither active nor asleep", &Row::nvlinks_down},
      {"nvlink_errors", "count", "Increase in replay, recovery and CRC errors", &Row::nvlink_errors},
      {"ecc_corrected", "count", "Increase in corrected memory errors", &Row::ecc_corrected},
      {"ecc_uncorrected", "count", "Increase in uncorrected memory errors", &Row::ecc_uncorrected},
      {"mig", "", "1 if the GPU is in MIG mode", &Row::mig},
      {"slot_pcie_generation", "",
       "The highest PCIe generation that the GPU and its slot both have; NaN in a virtual machine",
       &Row::slot_pcie_generation},
      {"slot_pcie_width", "lanes",
       "The most PCIe lanes that the GPU and its slot both have; NaN in a virtual machine",
       &Row::slot_pcie_width},
      {"baseboard", "", "1 if it is on a board whose GPUs are all wired alike, such as an HGX",
       &Row::baseboard},
      {"c2c", "", "1 if NVLink-C2C joins it to the CPU, and PCIe carries no copies", &Row::c2c},
      {"pcie_replays", "count", "Increase in PCIe packets that were sent again", &Row::pcie_replays},
      {"xids", "", "The Xid events, with commas", &Row::xids},
      {"problem", "", "Why the GPU could not be watched, or stopped answering", &Row::problem},
  });
}

std::vector<Field<GpuFaultRow>> GpuFaultRow::fields() {
  using Row = GpuFaultRow;
  return {
      {"rank", "", "The rank that met the fault", &Row::rank},
      {"kind", "", "The kind of the finding that it gives", &Row::kind},
      {"pci_addresses", "", "The GPUs' PCI addresses, with commas; empty for the rank's own GPU",
       &Row::pci_addresses},
      {"text", "", "What happened", &Row::text},
  };
}

}  // namespace stallmap::record
