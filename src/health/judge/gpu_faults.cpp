#include "health/judge/gpu_faults.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "health/judge/thresholds.hpp"

namespace stallmap::health {
namespace {

using record::DriverGpuRow;
using record::Part;
using record::Severity;

class Faults {
 public:
  Faults(const DriverGpuRow& gpu, const GpuSetting& setting) : gpu_(&gpu), setting_(setting) {}

  void check_repairs() {
    const DriverGpuRow& gpu = *gpu_;
    const double retired = std::fmax(gpu.retired_corrected, 0) + std::fmax(gpu.retired_uncorrected, 0);
    fail(gpu.remap_failed == 1, "remap_failed",
         "a bad row of memory could not be replaced; have the GPU replaced");
    fail(gpu.unrepairable == 1, "unrepairable_memory", "the memory cannot be repaired; have the GPU replaced");
    fail(gpu.remap_pending == 1, "remap_pending",
         "a bad row of memory is still in use; reset the GPU to replace it");
    fail(gpu.repair_pending == 1, "repair_pending",
         "a bad memory channel or group of SMs is still in use; reset the GPU to replace it");
    fail(gpu.retirement_pending == 1, "retirement_pending",
         "a bad page of memory is still in use; reset the GPU to retire it");
    fail(gpu.remapped_uncorrected >= threshold::kMostRemappedRows, "remapped_rows",
         base::counted(gpu.remapped_uncorrected, "row was", "rows were") +
             " replaced after uncorrected errors; have the GPU replaced",
         {{"rows", gpu.remapped_uncorrected}});
    const bool too_many = retired >= threshold::kMostRetiredPages;
    add(too_many || gpu.retired_uncorrected > 0, "retired_pages", too_many ? Severity::fail : Severity::warn,
        fmt::format("{} retired, {} after uncorrected errors",
                    base::counted(retired, "page of memory is", "pages of memory are"),
                    std::fmax(gpu.retired_uncorrected, 0)),
        {{"pages", retired}});
    warn(std::ranges::any_of(*setting_.neighbours,
                             [&](const DriverGpuRow& other) {
                               return other.name == gpu.name &&
                                      gpu.memory_bytes < threshold::kLeastGpuMemory * other.memory_bytes;
                             }),
         "less_memory", "there is less memory than on similar GPUs", {{"memory_bytes", gpu.memory_bytes}});
    warn(gpu.full_banks > 0, "no_spare_rows",
         base::counted(gpu.full_banks, "bank of memory has", "banks of memory have") + " no spare row left",
         {{"banks", gpu.full_banks}});
  }

  void check_errors() {
    const DriverGpuRow& gpu = *gpu_;
    fail(gpu.ecc_uncorrected > 0, "ecc_errors",
         fmt::format(
             "uncorrected memory errors number {} since the driver was loaded; reset the GPU, and test it",
             gpu.ecc_uncorrected),
         {{"uncorrected_errors", gpu.ecc_uncorrected}});
    fail(gpu.sram_over_limit == 1, "sram_errors",
         "the caches have had more uncorrected errors than NVIDIA allows; have the GPU replaced");
    warn(gpu.ecc_corrected_rise > 0 || gpu.ecc_corrected > threshold::kMostCorrected ||
             gpu.sram_corrected > threshold::kMostSramCorrected,
         "ecc_errors",
         fmt::format("corrected memory errors number {}{}", base::format_number(gpu.ecc_corrected),
                     gpu.ecc_corrected_rise > 0 ? ", and are rising" : ""),
         {{"corrected_errors", gpu.ecc_corrected}});
    // Without persistence mode, the other count is cleared whenever the GPU falls idle.
    const bool repaired = gpu.remapped_uncorrected > 0 || gpu.retired_uncorrected > 0;
    add(gpu.lifetime_uncorrected > std::fmax(gpu.ecc_uncorrected, 0), "past_ecc_errors",
        repaired ? Severity::info : Severity::warn,
        fmt::format("uncorrected memory errors number {} in its life, and {} memory was replaced for them",
                    gpu.lifetime_uncorrected, repaired ? "some" : "no"),
        {{"uncorrected_errors", gpu.lifetime_uncorrected}});
    fail(gpu.inforom_corrupt == 1, "bad_inforom", "the InfoROM is corrupt");
    fail(!gpu.recovery_action.empty(), "recovery_action", "the driver asks for " + gpu.recovery_action,
         {{"needs_reboot", gpu.recovery_action == "a reboot" ? 1 : NAN}});
  }

  void check_power() {
    const DriverGpuRow& gpu = *gpu_;
    add(!gpu.slowdown.empty(), "gpu_throttled", gpu.slowdown == "sw_thermal" ? Severity::warn : Severity::fail,
        fmt::format("the clock is held down ({}) at {} C; check its cooling and its power", gpu.slowdown,
                    gpu.temperature_c),
        {{"temperature_c", gpu.slowdown.find("thermal") != std::string::npos ? gpu.temperature_c : NAN},
         {"power_brake", gpu.slowdown.find("brake") != std::string::npos ? 1 : NAN}});
    // A site may cap all its GPUs.
    const bool odd = std::ranges::any_of(*setting_.neighbours, [&](const DriverGpuRow& other) {
      return other.name == gpu.name && gpu.power_limit_w < threshold::kLeastPowerLimit * other.power_limit_w;
    });
    add(gpu.power_limit_w < threshold::kLeastPowerLimit * gpu.default_power_limit_w, "power_capped",
        odd || gpu.power_limit_w < threshold::kLeastSitePowerLimit * gpu.default_power_limit_w ? Severity::warn
                                                                                               : Severity::info,
        fmt::format("the power limit is {} W, and the default {} W", gpu.power_limit_w,
                    gpu.default_power_limit_w),
        {{"power_limit_w", gpu.power_limit_w}});
  }

  void check_nvlinks() {
    const DriverGpuRow& gpu = *gpu_;
    part_ = Part::gpu_link;
    count_nvlinks();
    fail(!gpu.fabric_state.empty() && gpu.fabric_state != "completed", "fabric_manager",
         fmt::format("the NVLink fabric's state is '{}', so CUDA cannot start; check nvidia-fabricmanager",
                     gpu.fabric_state));
    fail(!gpu.fabric_faults.empty(), "fabric_degraded", "the NVLink fabric reports " + gpu.fabric_faults);
    warn(gpu.nvlink_error_rise > 0, "nvlink_errors", "NVLink errors are rising",
         {{"errors", gpu.nvlink_error_rise}});
    warn(gpu.nvlink_failed_recoveries > 0, "nvlink_errors", "an NVLink has failed to recover from errors",
         {{"failed_recoveries", gpu.nvlink_failed_recoveries}});
    warn(gpu.nvlink_bit_error_rate > threshold::kMostBitErrorRate, "nvlink_errors",
         fmt::format("an NVLink has a bit error rate of {:.0e}", gpu.nvlink_bit_error_rate),
         {{"bit_error_rate", gpu.nvlink_bit_error_rate}});
    fail(gpu.c2c_down > 0, "c2c_down",
         base::counted(gpu.c2c_down, "link to the CPU is", "links to the CPU are") + " down",
         {{"links", gpu.c2c_down}});
  }

  void check_pcie() {
    const DriverGpuRow& gpu = *gpu_;
    part_ = Part::gpu_link;
    if (auto narrow = setting_.pcie->judge(idle_pcie_link(gpu))) found.push_back(std::move(*narrow));
    // A switch may be wired with fewer lanes on purpose.
    warn(!gpu.narrow_bridge.empty() && gpu.c2c != 1, "narrow_bridge",
         "the PCIe switch above it, at " + gpu.narrow_bridge + ", uses fewer lanes than it could");
    fail(gpu.pcie_fatal_errors > 0, "pcie_errors", "the kernel has counted fatal PCIe errors",
         {{"fatal_errors", gpu.pcie_fatal_errors}});
    const double minutes = std::fmax(setting_.node->uptime_seconds, threshold::kLeastUptimeSeconds) / 60;
    warn(gpu.pcie_replays > threshold::kMostReplaysInMinute * minutes, "pcie_errors",
         base::counted(gpu.pcie_replays, "PCIe packet was", "PCIe packets were") + " sent again",
         {{"replays", gpu.pcie_replays}});
  }

  std::vector<record::Finding> found;

 private:
  using Figures = std::map<std::string, double>;

  void add(bool holds, const char* kind, Severity severity, const std::string& text, Figures figures = {}) {
    std::erase_if(figures, [](const auto& entry) { return std::isnan(entry.second); });
    if (holds)
      found.push_back({.kind = kind, .severity = severity, .text = text, .part = part_, .figures = figures});
  }
  void fail(bool holds, const char* kind, const std::string& text, const Figures& figures = {}) {
    add(holds, kind, Severity::fail, text, figures);
  }
  void warn(bool holds, const char* kind, const std::string& text, const Figures& figures = {}) {
    add(holds, kind, Severity::warn, text, figures);
  }

  void count_nvlinks() {
    const DriverGpuRow& gpu = *gpu_;
    double best = 0;
    int alike = 0;
    for (const DriverGpuRow& other : *setting_.neighbours) {
      // MIG turns a GPU's links off, and so the far ends of its neighbours' too.
      if (other.mig == 1) return;
      if (other.name != gpu.name) continue;
      best = std::fmax(best, other.nvlinks_up);
      ++alike;
    }
    // A lone GPU in a virtual machine has no use for its links, and a card may have no bridge.
    const bool unused = best == 0 && (gpu.baseboard != 1 || (alike == 1 && gpu.fabric_state.empty()));
    const double model = record::baseboard_nvlinks(gpu.name);
    const double due = model > 0 ? model : best;
    const bool by_design =
        gpu.baseboard != 1 || (gpu.virtualized == 1 && gpu.fabric_state.empty() && gpu.nvlinks_up == best);

    // A GPU that says nothing of its links has none, if its neighbours tell of theirs.
    const double up = best > 0 ? std::fmax(gpu.nvlinks_up, 0) : gpu.nvlinks_up;
    const bool unbridged = gpu.baseboard != 1 && up == 0;
    add(up < due && !unused, "nvlink_down",
        unbridged   ? Severity::info
        : by_design ? Severity::warn
                    : Severity::fail,
        fmt::format("{} up, and {} {}", base::counted(up, "NVLink is", "NVLinks are"),
                    model > 0 ? "its model has" : "similar GPUs have", due),
        {{"nvlinks", up}, {"best_nvlinks", due}});
  }

  const DriverGpuRow* gpu_;
  GpuSetting setting_;
  Part part_ = Part::gpu;
};

}  // namespace

record::PcieLink idle_pcie_link(const DriverGpuRow& gpu) {
  record::PcieLink link = record::pcie_link(gpu.name, gpu);
  if (gpu.performance_state != 0) link.generation = NAN;
  if (gpu.performance_state != 0 && !link.baseboard) link.width = NAN;
  return link;
}

std::vector<record::Finding> faults_of(const DriverGpuRow& gpu, const GpuSetting& setting) {
  Faults faults(gpu, setting);
  faults.check_repairs();
  faults.check_errors();
  faults.check_power();
  faults.check_nvlinks();
  faults.check_pcie();
  return faults.found;
}

}  // namespace stallmap::health
