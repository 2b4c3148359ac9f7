#include "device/cuda/nvml/library.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace stallmap::device::nvml {

Library::Library()
    : file_("libnvidia-ml.so.1", "it comes with the driver, and a container needs the 'utility' capability") {
  const nvmlReturn_t result = call<decltype(nvmlInit_v2)>("nvmlInit_v2");
  if (result == NVML_ERROR_LIB_RM_VERSION_MISMATCH) {
    throw base::UsageError(
        "NVML and the kernel driver differ in version; reboot the node or reload the driver");
  }
  if (result != NVML_SUCCESS)
    throw base::UsageError(fmt::format("NVML cannot start (error {})", static_cast<int>(result)));
}

Library::~Library() {
  call<decltype(nvmlShutdown)>("nvmlShutdown");
}

std::vector<std::optional<bool>> Library::nvlinks(nvmlDevice_t gpu) const {
  std::vector<std::optional<bool>> links(NVML_NVLINK_MAX_LINKS);
  for (unsigned link = 0; link < links.size(); ++link) {
    if (const auto state = get<nvmlEnableState_t>("nvmlDeviceGetNvLinkState", gpu, link))
      links[link] = state == NVML_FEATURE_ENABLED;
  }
  return links;
}

std::optional<bool> Library::mig(nvmlDevice_t gpu) const {
  unsigned current = 0;
  unsigned pending = 0;
  if (STALLMAP_NVML(*this, nvmlDeviceGetMigMode, gpu, &current, &pending) != NVML_SUCCESS) return std::nullopt;
  return current == NVML_DEVICE_MIG_ENABLE;
}

}  // namespace stallmap::device::nvml
