#include "device/driver.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <map>
#include <numeric>
#include <thread>

#include "base/text.hpp"
#include "device/cuda/nvml/gpu.hpp"

namespace stallmap::device {
namespace {

using record::DriverGpuRow;
namespace state = record::gpu_state;

double count_processes(const nvml::Gpu& gpu, const char* function) {
  unsigned count = 0;
  const nvmlReturn_t result = gpu.nvml->call<nvmlReturn_t(nvmlDevice_t, unsigned*, nvmlProcessInfo_t*)>(
      function, gpu.handle, &count, nullptr);
  return result == NVML_SUCCESS                   ? 0
         : result == NVML_ERROR_INSUFFICIENT_SIZE ? std::max(count, 1U)
                                                  : double{NAN};
}

void add_identity(const nvml::Gpu& gpu, DriverGpuRow& row) {
  row.name = gpu.text("nvmlDeviceGetName");
  row.uuid = gpu.text("nvmlDeviceGetUUID");
  row.serial = gpu.text("nvmlDeviceGetSerial");
  row.vbios = gpu.text("nvmlDeviceGetVbiosVersion");
  row.part_number = gpu.text("nvmlDeviceGetBoardPartNumber");
  row.module_id = gpu.number("nvmlDeviceGetModuleId");
  if (const auto memory = gpu.nvml->get<nvmlMemory_t>("nvmlDeviceGetMemoryInfo", gpu.handle))
    row.memory_bytes = static_cast<double>(memory->total);
  row.virtualized = gpu.virtualized();
}

void add_settings(const nvml::Gpu& gpu, DriverGpuRow& row) {
  row.mig = gpu.mig();
  row.persistence = gpu.number<nvmlEnableState_t>("nvmlDeviceGetPersistenceMode");
  row.processes = count_processes(gpu, "nvmlDeviceGetComputeRunningProcesses_v3");
  row.graphics_processes = count_processes(gpu, "nvmlDeviceGetGraphicsRunningProcesses_v3");
  row.temperature_c = gpu.temperature();
  if (const double memory = gpu.field(82); memory > 0) row.memory_temperature_c = memory;
  row.power_limit_w = gpu.number("nvmlDeviceGetEnforcedPowerLimit") / 1e3;
  row.default_power_limit_w = gpu.number("nvmlDeviceGetPowerManagementDefaultLimit") / 1e3;
  const nvmlReturn_t inforom = STALLMAP_NVML(*gpu.nvml, nvmlDeviceValidateInforom, gpu.handle);
  if (inforom == NVML_SUCCESS || inforom == NVML_ERROR_CORRUPTED_INFOROM)
    row.inforom_corrupt = inforom == NVML_SUCCESS ? 0 : 1;
  constexpr std::array kActions{"a reset", "a reboot", "an end to peer traffic", "a drain and a reset"};
  if (const double action = gpu.field(230); action >= 1)
    row.recovery_action = action <= kActions.size() ? kActions.at(static_cast<std::size_t>(action) - 1)
                                                    : fmt::format("action {}", action);
}

void add_errors(const nvml::Gpu& gpu, DriverGpuRow& row) {
  nvmlEnableState_t now{};
  nvmlEnableState_t after_reset{};
  if (STALLMAP_NVML(*gpu.nvml, nvmlDeviceGetEccMode, gpu.handle, &now, &after_reset) == NVML_SUCCESS)
    row.ecc_enabled = now == NVML_FEATURE_ENABLED ? 1 : 0;
  row.ecc_corrected = gpu.ecc_errors(NVML_MEMORY_ERROR_TYPE_CORRECTED);
  row.ecc_uncorrected = gpu.ecc_errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  row.lifetime_uncorrected = gpu.ecc_errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_AGGREGATE_ECC);
#ifdef nvmlEccSramErrorStatus_v1
  nvmlEccSramErrorStatus_t sram{};
  sram.version = nvmlEccSramErrorStatus_v1;
  if (STALLMAP_NVML(*gpu.nvml, nvmlDeviceGetSramEccErrorStatus, gpu.handle, &sram) == NVML_SUCCESS) {
    row.ecc_uncorrected =
        std::fmax(row.ecc_uncorrected, static_cast<double>(sram.volatileUncParity + sram.volatileUncSecDed));
    row.sram_corrected = static_cast<double>(sram.volatileCor);
    row.sram_over_limit = sram.bThresholdExceeded != 0 ? 1 : 0;
  }
#endif
}

void add_repairs(const nvml::Gpu& gpu, DriverGpuRow& row) {
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (STALLMAP_NVML(*gpu.nvml, nvmlDeviceGetRemappedRows, gpu.handle, &corrected, &uncorrected, &pending,
                    &failed) == NVML_SUCCESS) {
    row.remapped_corrected = corrected;
    row.remapped_uncorrected = uncorrected;
    row.remap_pending = pending != 0 ? 1 : 0;
    row.remap_failed = failed != 0 ? 1 : 0;
  }
  if (const auto banks =
          gpu.nvml->get<nvmlRowRemapperHistogramValues_t>("nvmlDeviceGetRowRemapperHistogram", gpu.handle))
    row.full_banks = banks->none;
#ifdef nvmlRepairStatus_v1
  nvmlRepairStatus_t repair{nvmlRepairStatus_v1, 0, 0};
  if (STALLMAP_NVML(*gpu.nvml, nvmlDeviceGetRepairStatus, gpu.handle, &repair) == NVML_SUCCESS)
    row.repair_pending = repair.bChannelRepairPending != 0 || repair.bTpcRepairPending != 0 ? 1 : 0;
#endif
  constexpr const char* kUnrepairable = "nvmlDeviceGetUnrepairableMemoryFlag_v1";
#ifdef NVML_FI_DEV_NVLINK_COUNT_RAW_BER_V2  // a header that has the call
  if (const auto status = gpu.nvml->get<nvmlUnrepairableMemoryStatus_v1_t>(kUnrepairable, gpu.handle))
    row.unrepairable = status->bUnrepairableMemory;
#else
  row.unrepairable = gpu.number(kUnrepairable);  // its struct holds one unsigned
#endif
  row.retired_corrected = gpu.field(29);
  row.retired_uncorrected = gpu.field(30);
  row.retirement_pending = gpu.field(31);
}

void add_fabric(const nvml::Fabric& fabric, DriverGpuRow& row) {
  constexpr std::array kStates{"", "not started", "in progress", "completed"};
  row.fabric_state = fabric.failed ? "failed" : fabric.state < kStates.size() ? kStates.at(fabric.state) : "";
  row.nvlink_domain = fabric.domain;
  // Two bits for each, in which 1 is yes. Then four for the configuration, in which 1 is sound.
  constexpr std::array kFaults{"degraded bandwidth", "routes being recovered", "unhealthy routes",
                               "recovery from a time-out"};
  std::vector<std::string> faults;
  for (unsigned at = 0; at < kFaults.size(); ++at) {
    if (((fabric.health_mask >> (2 * at)) & 3U) == 1) faults.emplace_back(kFaults.at(at));
  }
  if (((fabric.health_mask >> 8U) & 15U) > 1) faults.emplace_back("a wrong configuration");
  if (faults.empty() && fabric.health_summary > 1)
    faults.emplace_back(fabric.health_summary == 2 ? "bad health" : "limited capacity");
  row.fabric_faults = base::join(faults, ", ");
}

void add_links(const nvml::Gpu& gpu, const nvml::Gpu::Nvlinks& links, DriverGpuRow& row) {
  const PcieState pcie = gpu.describe_wiring(links, row);
  row.narrow_bridge = pcie.narrow_bridge;
  row.pcie_fatal_errors = pcie.fatal_errors;
  row.performance_state = gpu.number<nvmlPstates_t>("nvmlDeviceGetPerformanceState");
  row.pcie_generation = gpu.number("nvmlDeviceGetCurrPcieLinkGeneration");
  row.pcie_width = gpu.number("nvmlDeviceGetCurrPcieLinkWidth");
  row.pcie_replays = gpu.number("nvmlDeviceGetPcieReplayCounter");
  row.nvlink_failed_recoveries = nvml::sum_of(gpu.fields({214}, links.up));
  // A mantissa of four bits above a negative exponent of eight.
  for (const double code : gpu.fields({220}, links.up)) {
    const auto bits = static_cast<nvml::Counter>(std::fmax(code, 0));
    if (!std::isnan(code))
      row.nvlink_bit_error_rate =
          std::fmax(row.nvlink_bit_error_rate, static_cast<double>((bits >> 8U) & 15U) *
                                                   std::pow(10.0, -static_cast<double>(bits & 255U)));
  }
  if (row.c2c == 1) {
    std::vector<unsigned> c2c(static_cast<std::size_t>(std::fmin(gpu.field(170), 64)));
    std::iota(c2c.begin(), c2c.end(), 0U);
    row.c2c_down = static_cast<double>(std::ranges::count(gpu.fields({171}, c2c), 0.0));
  }
  add_fabric(gpu.fabric(), row);
}

/// A change of clock can pass for a slowdown, so only what lasts counts.
void watch_briefly(const nvml::Gpu& gpu, const nvml::Gpu::Nvlinks& links, DriverGpuRow& row) {
  constexpr int kReadings = 4;
  const double nvlink_errors = gpu.nvlink_errors(links);
  std::map<std::string, int> seen;
  for (int reading = 0; reading < kReadings; ++reading) {
    if (reading > 0) std::this_thread::sleep_for(std::chrono::milliseconds(70));
    for (const nvml::Slowdown& slowdown : gpu.slowdowns().value_or(std::vector<nvml::Slowdown>{}))
      seen[slowdown.name] += slowdown.unhealthy ? 1 : 0;
  }
  for (const auto& [name, times] : seen) {
    if (times == kReadings) row.slowdown += (row.slowdown.empty() ? "" : ",") + name;
  }
  row.nvlink_error_rise = gpu.nvlink_errors(links) - nvlink_errors;
  row.ecc_corrected_rise = gpu.ecc_errors(NVML_MEMORY_ERROR_TYPE_CORRECTED) - row.ecc_corrected;
}

std::string refusal(nvmlReturn_t code) {
  return code == NVML_ERROR_GPU_IS_LOST          ? "it has fallen off the bus"
         : code == NVML_ERROR_INSUFFICIENT_POWER ? "its power cable is loose"
         : code == NVML_ERROR_IRQ_ISSUE          ? "its interrupts do not arrive"
                                        : fmt::format("NVML cannot open it (error {})", static_cast<int>(code));
}

}  // namespace

Driver open_driver() try {
  const auto nvml = std::make_shared<const nvml::Library>();
  Driver driver{.hold = nvml};
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
  STALLMAP_NVML(*nvml, nvmlSystemGetDriverVersion, version.data(), static_cast<unsigned>(version.size()));
  driver.version = version.data();
  if (const nvmlReturn_t code = STALLMAP_NVML(*nvml, nvmlDeviceGetCount_v2, &driver.gpus); code != NVML_SUCCESS)
    return {.problem = fmt::format("NVML cannot count the GPUs (error {})", static_cast<int>(code)),
            .at_fault = true};
  return driver;
} catch (const nvml::StartError& error) {
  // A cgroup that hides all GPUs looks like a driver that is not loaded, so sysfs must tell.
  const bool barred = error.code == NVML_ERROR_NO_PERMISSION || error.code == NVML_ERROR_OPERATING_SYSTEM ||
                      (error.code == NVML_ERROR_UNKNOWN && ::access("/dev/nvidiactl", R_OK | W_OK) != 0);
  return {.problem = error.what(), .at_fault = !barred && error.code != NVML_ERROR_DRIVER_NOT_LOADED};
} catch (const base::UsageError& error) {
  return {.problem = error.what()};
}

void ask_driver(unsigned index, const std::function<void(const DriverGpuRow&)>& publish) {
  const nvml::Library nvml;
  DriverGpuRow row{.state = state::kSilent, .index = static_cast<double>(index)};
  nvmlDevice_t handle = nullptr;
  if (const nvmlReturn_t code = STALLMAP_NVML(nvml, nvmlDeviceGetHandleByIndex_v2, index, &handle);
      code != NVML_SUCCESS) {
    row.state = code == NVML_ERROR_NO_PERMISSION ? state::kHidden : state::kLost;
    row.problem = refusal(code);
    return publish(row);
  }
  const nvml::Gpu gpu(nvml, handle);
  row.pci_address = gpu.pci_address();
  publish(row);
  add_identity(gpu, row);
  publish(row);
  add_settings(gpu, row);
  add_errors(gpu, row);
  add_repairs(gpu, row);
  const nvml::Gpu::Nvlinks links = gpu.nvlinks();
  add_links(gpu, links, row);
  watch_briefly(gpu, links, row);
  const bool lost = nvml.lost() || row.uuid.empty();
  row.state = lost ? state::kLost : state::kAnswered;
  if (lost)
    row.problem = nvml.lost() ? refusal(NVML_ERROR_GPU_IS_LOST) : "it answers every question with an error";
  publish(row);
}

}  // namespace stallmap::device
