#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

// What a GPU reported of itself during a probe. A metric that it does not offer is NaN. fields() describes
// each.
namespace stallmap::record {

/// What changes from moment to moment.
struct GpuState : ByName {
  double sm_activity = NAN;
  double tensor_activity = NAN;
  double dram_activity = NAN;
  double kernel_time_share = NAN;
  double memory_time_share = NAN;
  double sm_clock_hz = NAN;
  double memory_clock_hz = NAN;
  double temperature_c = NAN;
  double power_w = NAN;
  double memory_used_bytes = NAN;
  double pcie_generation = NAN;
  double pcie_width = NAN;
};

struct TelemetrySampleRow : GpuState {
  std::int64_t rank = 0;
  double seconds = 0;

  static constexpr const char* kDescription =
      "Readings of each GPU during a probe: eight a second, thinned out in a long probe";
  static std::vector<Field<TelemetrySampleRow>> fields();
};

/// The one `problem` that is the GPU's fault. Results files hold it, so its wording is fixed.
inline constexpr const char* kGpuLost = "NVML says that the GPU is lost";

struct TelemetryRow : GpuState {
  std::int64_t rank = 0;
  std::int64_t samples = 0;
  double seconds = 0;
  double peak_power_w = NAN;
  double power_limit_w = NAN;
  double energy_j = NAN;
  double max_sm_clock_hz = NAN;
  double max_memory_clock_hz = NAN;
  std::string throttle_reasons;
  double throttled_share = NAN;
  double max_pcie_generation = NAN;
  double max_pcie_width = NAN;
  double nvlinks_up = NAN;
  double nvlinks_down = NAN;
  double nvlink_errors = NAN;
  double ecc_corrected = NAN;
  double ecc_uncorrected = NAN;
  double mig = NAN;
  double slot_pcie_generation = NAN;
  double slot_pcie_width = NAN;
  double baseboard = NAN;
  double c2c = NAN;
  double pcie_replays = NAN;
  std::string xids;
  std::string problem;

  static constexpr const char* kDescription =
      "Each GPU over the whole probe: the highest temperature, memory use and PCIe state, and otherwise "
      "medians";
  static std::vector<Field<TelemetryRow>> fields();
};

inline constexpr const char* kGpuFaultsProbe = "gpu_faults";

struct GpuFaultRow : ByName {
  std::int64_t rank = 0;
  std::string kind{};
  std::string pci_addresses{};
  std::string text{};

  static constexpr const char* kDescription = "The GPUs whose fault ended a test";
  static std::vector<Field<GpuFaultRow>> fields();
};

}  // namespace stallmap::record
