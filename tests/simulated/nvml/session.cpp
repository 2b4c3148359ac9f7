#include "simulated/nvml/session.hpp"

#include <atomic>
#include <cstdio>

namespace stallmap::simulated::nvml {
namespace {

std::atomic<int>& starts() {
  static std::atomic<int> count = 0;
  return count;
}

nvmlDevice_t handle_of(int gpu) {
  return reinterpret_cast<nvmlDevice_t>(std::intptr_t{gpu} + 1);  // NOLINT(performance-no-int-to-ptr)
}

template <class Matches>
nvmlReturn_t find(nvmlDevice_t* device, const Matches& matches) {
  if (starts() == 0) return NVML_ERROR_UNINITIALIZED;
  for (int gpu = 0; gpu < gpu_count(); ++gpu) {
    if (!matches(gpu)) continue;
    *device = handle_of(gpu);
    return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

}  // namespace

double seconds() {
  static const Time start = Clock::now();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

nvmlReturn_t check(nvmlDevice_t device, int& gpu) {
  if (starts() == 0) return NVML_ERROR_UNINITIALIZED;
  const std::intptr_t index = reinterpret_cast<std::intptr_t>(device) - 1;
  if (index < 0 || index >= gpu_count()) return NVML_ERROR_INVALID_ARGUMENT;
  gpu = static_cast<int>(index);
  return planted("gpu_lost", gpu) && seconds() > 1 ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

unsigned long long error_counter(const char* fault, int gpu) {
  return 7 + static_cast<unsigned long long>(planted(fault, gpu).value_or(0) * seconds() * 10);
}

extern "C" {

nvmlReturn_t nvmlInit_v2() {
  if (planted("no_nvml")) return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
  seconds();
  ++starts();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown() {
  if (starts() == 0) return NVML_ERROR_UNINITIALIZED;
  --starts();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return find(device, [&](int gpu) {
    return (planted("mig", gpu) ? "MIG" : "GPU") + uuid_text(gpu).substr(3) == uuid;
  });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* address, nvmlDevice_t* device) {
  unsigned domain = 0;
  unsigned bus = 0;
  if (std::sscanf(address, "%x:%x:", &domain, &bus) != 2) return NVML_ERROR_INVALID_ARGUMENT;
  return find(device, [&](int gpu) { return domain == 0 && static_cast<int>(bus) == pci_bus(gpu); });
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  return reply(device, current, [&](int gpu) {
    return *pending = planted("mig", gpu) ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
  });
}

}  // extern "C"
}  // namespace stallmap::simulated::nvml
