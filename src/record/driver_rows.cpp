#include "record/driver_rows.hpp"

#include <array>

namespace stallmap::record {

std::vector<Field<DriverGpuRow>> DriverGpuRow::fields() {
  using Row = DriverGpuRow;
  return {
      {"host", "", "Host name", &Row::host},
      {"pci_address", "", "The GPU's PCI address; empty if the driver would not say", &Row::pci_address},
      {"state", "", "answered, hidden, not_asked, no_driver, lost or silent", &Row::state},
      {"problem", "", "Why it did not answer", &Row::problem},
      {"name", "", "The GPU's model", &Row::name},
      {"uuid", "", "The GPU's UUID, as nvidia-smi prints it", &Row::uuid},
      {"serial", "", "The serial number of its board", &Row::serial},
      {"vbios", "", "The version of its firmware", &Row::vbios},
      {"part_number", "", "The part number of its board", &Row::part_number},
      {"module_id", "", "Its place on the baseboard", &Row::module_id},
      {"index", "", "Its number in nvidia-smi", &Row::index},
      {"memory_bytes", "bytes", "All of its memory", &Row::memory_bytes},
      {"virtualized", "", "1 in a virtual machine", &Row::virtualized},
      {"mig", "", "1 if MIG is on", &Row::mig},
      {"persistence", "", "1 if the driver stays loaded between jobs", &Row::persistence},
      {"processes", "count", "Processes that compute on it", &Row::processes},
      {"graphics_processes", "count", "Processes that draw on it", &Row::graphics_processes},
      {"ecc_enabled", "", "1 if ECC is on", &Row::ecc_enabled},
      {"ecc_corrected", "count", "Corrected errors since the driver was loaded", &Row::ecc_corrected},
      {"ecc_corrected_rise", "count", "Corrected errors during the survey", &Row::ecc_corrected_rise},
      {"ecc_uncorrected", "count", "Uncorrected errors since the driver was loaded", &Row::ecc_uncorrected},
      {"lifetime_uncorrected", "count", "Uncorrected errors in its whole life", &Row::lifetime_uncorrected},
      {"sram_corrected", "count", "Corrected errors in its caches since the driver was loaded",
       &Row::sram_corrected},
      {"sram_over_limit", "", "1 if its caches have had more errors than NVIDIA allows", &Row::sram_over_limit},
      {"remapped_corrected", "count", "Rows of memory replaced for corrected errors", &Row::remapped_corrected},
      {"remapped_uncorrected", "count", "Rows of memory replaced for uncorrected errors",
       &Row::remapped_uncorrected},
      {"remap_pending", "", "1 if a row waits for a reset to be replaced", &Row::remap_pending},
      {"remap_failed", "", "1 if a row could not be replaced", &Row::remap_failed},
      {"full_banks", "count", "Banks with no spare row left", &Row::full_banks},
      {"repair_pending", "", "1 if a memory channel or a group of SMs waits for a reset to be replaced",
       &Row::repair_pending},
      {"unrepairable", "", "1 if its memory cannot be repaired", &Row::unrepairable},
      {"retired_corrected", "count", "Pages retired for corrected errors, before Ampere",
       &Row::retired_corrected},
      {"retired_uncorrected", "count", "Pages retired for uncorrected errors, before Ampere",
       &Row::retired_uncorrected},
      {"retirement_pending", "", "1 if a page waits for a reset to be retired", &Row::retirement_pending},
      {"inforom_corrupt", "", "1 if its InfoROM has a wrong checksum", &Row::inforom_corrupt},
      {"recovery_action", "", "What the driver asks for; empty if nothing", &Row::recovery_action},
      {"fabric_state", "", "not started, in progress, failed or completed; empty if it has no NVSwitch fabric",
       &Row::fabric_state},
      {"fabric_faults", "", "Faults that the NVLink fabric reports, with commas", &Row::fabric_faults},
      {"nvlink_domain", "", "Where its NVLinks span nodes: the cluster and the clique", &Row::nvlink_domain},
      {"nvlinks_up", "count", "NVLinks that are active, or asleep", &Row::nvlinks_up},
      {"nvlinks_down", "count", "NVLinks that exist, and are neither active nor asleep", &Row::nvlinks_down},
      {"nvlink_error_rise", "count", "NVLink errors during the survey", &Row::nvlink_error_rise},
      {"nvlink_failed_recoveries", "count", "Times that a link did not come back",
       &Row::nvlink_failed_recoveries},
      {"nvlink_bit_error_rate", "fraction", "Bit error rate of its worst NVLink, after correction",
       &Row::nvlink_bit_error_rate},
      {"c2c_down", "count", "Links to the CPU that are inactive", &Row::c2c_down},
      {"performance_state", "",
       "Its performance state, of which 0 is the fastest. In slower ones the PCIe link may be slowed on "
       "purpose",
       &Row::performance_state},
      {"pcie_generation", "", "PCIe generation during the survey", &Row::pcie_generation},
      {"pcie_width", "lanes", "PCIe lanes during the survey", &Row::pcie_width},
      {"slot_pcie_generation", "",
       "The highest PCIe generation that the GPU and its slot both have; NaN in a virtual machine",
       &Row::slot_pcie_generation},
      {"slot_pcie_width", "lanes",
       "The most PCIe lanes that the GPU and its slot both have; NaN in a virtual machine",
       &Row::slot_pcie_width},
      {"baseboard", "", "1 if it is on a board whose GPUs are all wired alike, such as an HGX",
       &Row::baseboard},
      {"c2c", "", "1 if NVLink-C2C joins it to the CPU, and PCIe carries no copies", &Row::c2c},
      {"narrow_bridge", "", "A bridge above it whose own link has lost lanes", &Row::narrow_bridge},
      {"pcie_replays", "count", "PCIe packets sent again since the driver was loaded", &Row::pcie_replays},
      {"pcie_fatal_errors", "count", "Fatal PCIe errors that the kernel has counted", &Row::pcie_fatal_errors},
      {"temperature_c", "degC", "Temperature of the die", &Row::temperature_c},
      {"memory_temperature_c", "degC", "Temperature of the memory", &Row::memory_temperature_c},
      {"power_limit_w", "W", "The power cap in force", &Row::power_limit_w},
      {"default_power_limit_w", "W", "The model's default power cap", &Row::default_power_limit_w},
      {"slowdown", "", "Heat or hardware slowdowns that every reading showed, with commas", &Row::slowdown},
  };
}

int baseboard_nvlinks(const std::string& name) {
  // Cards have a further word, as in "H100 NVL".
  constexpr std::array<std::pair<const char*, int>, 13> kEndings{{{" A100-SXM4-40GB", 12},
                                                                  {" A100-SXM4-80GB", 12},
                                                                  {" A800-SXM4-80GB", 8},
                                                                  {" H100 80GB HBM3", 18},
                                                                  {" H200", 18},
                                                                  {" H800", 8},
                                                                  {" H20", 18},
                                                                  {" H20-3e", 18},
                                                                  {" B200", 18},
                                                                  {" GB200", 18},
                                                                  {" B300", 18},
                                                                  {" B300 SXM6 AC", 18},
                                                                  {" GB300", 18}}};
  for (const auto& [ending, links] : kEndings) {
    if (name.ends_with(ending)) return links;
  }
  return 0;
}

}  // namespace stallmap::record
