#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "device/cuda/nvml/activity.hpp"
#include "device/monitor.hpp"

namespace stallmap::device {
namespace {

using Counter = unsigned long long;

struct Reason {
  Counter bit;
  const char* name;
  bool unhealthy;
};

// The names of these bits differ between header versions. Idle and display clocks say nothing under load.
constexpr std::array<Reason, 7> kReasons{{{0x2, "application_clocks", false},
                                          {0x4, "power_cap", false},
                                          {0x8, "hw_slowdown", true},
                                          {0x10, "sync_boost", false},
                                          {0x20, "sw_thermal", true},
                                          {0x40, "hw_thermal", true},
                                          {0x80, "power_brake", true}}};

// Field numbers, which older headers lack names for. Blackwell has the last two NVLink counters in place of the
// others.
constexpr unsigned kInstantPower = 186;
constexpr std::array<unsigned, 5> kNvlinkErrors{161, 162, 163, 208, 215};

template <class Number>
double scaled(const std::optional<Number>& value, double factor = 1) {
  return value ? static_cast<double>(*value) * factor : NAN;
}

double value_of(const nvmlFieldValue_t& field) {
  if (field.nvmlReturn != NVML_SUCCESS) return NAN;
  switch (field.valueType) {
    case NVML_VALUE_TYPE_UNSIGNED_INT:
      return field.value.uiVal;
    case NVML_VALUE_TYPE_UNSIGNED_LONG:
    case NVML_VALUE_TYPE_UNSIGNED_LONG_LONG:
      return static_cast<double>(field.value.ullVal);
    default:
      return NAN;
  }
}

nvmlDevice_t find_gpu(const nvml::Library& nvml, const Description& description) {
  // By address, since under MIG the UUID is the slice's, and clocks and power are the whole GPU's.
  nvmlDevice_t gpu = nullptr;
  const nvmlReturn_t result =
      STALLMAP_NVML(nvml, nvmlDeviceGetHandleByPciBusId_v2, description.pci_address.c_str(), &gpu);
  if (result != NVML_SUCCESS) {
    throw base::UsageError(
        nvml.lost() ? record::kGpuLost
                    : fmt::format("NVML does not show the GPU (error {})", static_cast<int>(result)));
  }
  return gpu;
}

class NvmlMonitor final : public Monitor {
 public:
  explicit NvmlMonitor(const Description& description)
      : gpu_(find_gpu(nvml_, description)), activity_(nvml_, gpu_) {}

  record::TelemetryRow totals() override {
    record::TelemetryRow row;
    row.power_limit_w = number("nvmlDeviceGetEnforcedPowerLimit") / 1e3;
    row.energy_j = scaled(nvml_.get<Counter>("nvmlDeviceGetTotalEnergyConsumption", gpu_), 1e-3);
    row.max_sm_clock_hz = number("nvmlDeviceGetMaxClockInfo", NVML_CLOCK_SM) * 1e6;
    row.max_memory_clock_hz = number("nvmlDeviceGetMaxClockInfo", NVML_CLOCK_MEM) * 1e6;
    row.max_pcie_generation = number("nvmlDeviceGetMaxPcieLinkGeneration");
    row.max_pcie_width = number("nvmlDeviceGetMaxPcieLinkWidth");
    const auto errors = [&](nvmlMemoryErrorType_t type) {
      return scaled(nvml_.get<Counter>("nvmlDeviceGetTotalEccErrors", gpu_, type, NVML_VOLATILE_ECC));
    };
    row.ecc_corrected = errors(NVML_MEMORY_ERROR_TYPE_CORRECTED);
    row.ecc_uncorrected = errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
    row.mig = scaled(nvml_.mig(gpu_));
    add_nvlinks(row);
    activity_.restart();
    if (nvml_.lost()) row.problem = record::kGpuLost;
    return row;
  }

  GpuReading read() override {
    GpuReading reading;
    record::GpuState& state = reading.state;
    activity_.read(state);
    if (const auto use = nvml_.get<nvmlUtilization_t>("nvmlDeviceGetUtilizationRates", gpu_)) {
      state.kernel_time_share = use->gpu / 100.0;
      state.memory_time_share = use->memory / 100.0;
    }
    state.sm_clock_hz = number("nvmlDeviceGetClockInfo", NVML_CLOCK_SM) * 1e6;
    state.memory_clock_hz = number("nvmlDeviceGetClockInfo", NVML_CLOCK_MEM) * 1e6;
    state.temperature_c = temperature();
    state.power_w = number("nvmlDeviceGetPowerUsage") / 1e3;
    if (const auto memory = nvml_.get<nvmlMemory_t>("nvmlDeviceGetMemoryInfo", gpu_))
      state.memory_used_bytes = static_cast<double>(memory->used);
    state.pcie_generation = number("nvmlDeviceGetCurrPcieLinkGeneration");
    state.pcie_width = number("nvmlDeviceGetCurrPcieLinkWidth");
    reading.instant_power_w = sum_of_fields({{kInstantPower, 0}}) / 1e3;
    add_reasons(reading);
    return reading;
  }

 private:
  template <class... Arguments>
  double number(const char* function, Arguments... arguments) const {
    return scaled(nvml_.get<unsigned>(function, gpu_, arguments...));
  }

  [[nodiscard]] double temperature() const {
#ifdef nvmlTemperature_v1  // it replaces the call below
    nvmlTemperature_t answer{nvmlTemperature_v1, NVML_TEMPERATURE_GPU, 0};
    if (STALLMAP_NVML(nvml_, nvmlDeviceGetTemperatureV, gpu_, &answer) == NVML_SUCCESS)
      return answer.temperature;
#endif
    return number("nvmlDeviceGetTemperature", NVML_TEMPERATURE_GPU);
  }

  /// Each is a field and its scope. NaN if the GPU has none of them.
  [[nodiscard]] double sum_of_fields(const std::vector<std::pair<unsigned, unsigned>>& wanted) const {
    std::vector<nvmlFieldValue_t> fields(wanted.size());
    for (std::size_t i = 0; i < fields.size(); ++i) std::tie(fields[i].fieldId, fields[i].scopeId) = wanted[i];
    if (fields.empty() || STALLMAP_NVML(nvml_, nvmlDeviceGetFieldValues, gpu_, static_cast<int>(fields.size()),
                                        fields.data()) != NVML_SUCCESS)
      return NAN;
    double sum = NAN;
    for (const nvmlFieldValue_t& field : fields) {
      if (const double value = value_of(field); !std::isnan(value)) sum = std::fmax(sum, 0) + value;
    }
    return sum;
  }

  void add_nvlinks(record::TelemetryRow& row) const {
    const auto links = nvml_.nvlinks(gpu_);
    std::vector<std::pair<unsigned, unsigned>> counters;
    for (unsigned link = 0; link < links.size(); ++link) {
      for (const unsigned field : kNvlinkErrors) {
        if (links[link]) counters.emplace_back(field, link);
      }
    }
    if (counters.empty()) return;
    row.nvlinks_up = static_cast<double>(std::count(links.begin(), links.end(), true));
    row.nvlinks_down = static_cast<double>(std::count(links.begin(), links.end(), false));
    row.nvlink_errors = sum_of_fields(counters);
  }

  void add_reasons(GpuReading& reading) const {
    auto bits = nvml_.get<Counter>("nvmlDeviceGetCurrentClocksEventReasons", gpu_);
    if (!bits) bits = nvml_.get<Counter>("nvmlDeviceGetCurrentClocksThrottleReasons", gpu_);
    if (!bits) return;
    reading.slowed = 0;
    for (const Reason& reason : kReasons) {
      if ((*bits & reason.bit) == 0) continue;
      reading.throttle_reasons.emplace_back(reason.name);
      if (reason.unhealthy) reading.slowed = 1;
    }
  }

  nvml::Library nvml_;
  nvmlDevice_t gpu_;
  nvml::Activity activity_;
};

}  // namespace

std::unique_ptr<Monitor> open_monitor(const Description& gpu) {
  return std::make_unique<NvmlMonitor>(gpu);
}

}  // namespace stallmap::device
