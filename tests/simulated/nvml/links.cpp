#include <cstdlib>
#include <cstring>

#include "simulated/nvml/session.hpp"

namespace stallmap::simulated::nvml {
namespace {

template <class Value, class Answer>
nvmlReturn_t reply_for_link(nvmlDevice_t device, unsigned link, Value* value, const Answer& answer) {
  return reply(device, value, [&](int gpu, Value& out) {
    const std::vector<int> ends = nvlink_ends(gpu);
    if (link >= ends.size()) return ends.empty() ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_INVALID_ARGUMENT;
    out = answer(ends[link]);
    return NVML_SUCCESS;
  });
}

}  // namespace

std::vector<int> nvlink_ends(int gpu) {
  const char* links = std::getenv("STALLMAP_SIM_LINKS");
  if (links == nullptr || std::strcmp(links, "nvswitch") == 0) return {-1, -1};
  std::vector<int> ends;
  for (int other = 0; other < gpu_count(); ++other)
    ends.insert(ends.end(), static_cast<std::size_t>(peer_path(gpu, other).nvlinks), other);
  return ends;
}

extern "C" {

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* state) {
  return reply_for_link(device, link, state, [](int) { return NVML_FEATURE_ENABLED; });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t* type) {
  return reply_for_link(device, link, type, [](int end) {
    return end < 0 ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
  });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t* pci) {
  return reply_for_link(device, link, pci, [](int end) {
    nvmlPciInfo_t info{};
    info.bus = end < 0 ? 0xff : static_cast<unsigned>(pci_bus(end));
    return info;
  });
}

#ifdef nvmlGpuFabricInfo_v2
/// With the fault `fabric`, its value is the clique. Otherwise the cluster's UUID is 0, as on a lone NVSwitch
/// system.
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t* fabric) {
  return reply(device, fabric, [](int gpu, nvmlGpuFabricInfoV_t& info) {
    if (info.version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    info.state = NVML_GPU_FABRIC_STATE_COMPLETED;
    info.status = NVML_SUCCESS;
    std::memset(info.clusterUuid, planted("fabric", gpu) ? 0x5a : 0, sizeof info.clusterUuid);
    info.cliqueId = static_cast<unsigned>(planted("fabric", gpu).value_or(0));
    return NVML_SUCCESS;
  });
}
#endif

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return reply(device, generation, pcie_generation);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned* width) {
  return reply(device, width, pcie_width);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return reply(device, generation, [](int) { return kPcieGeneration; });
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned* width) {
  return reply(device, width, [](int) { return kPcieWidth; });
}

}  // extern "C"
}  // namespace stallmap::simulated::nvml
