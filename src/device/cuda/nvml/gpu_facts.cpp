#include <fmt/format.h>

#include "base/error.hpp"
#include "device/cuda/nvml/library.hpp"
#include "device/gpu_facts.hpp"

namespace stallmap::device {
namespace {

std::string far_end(const nvml::Library& nvml, nvmlDevice_t gpu, unsigned link) {
  if (nvml.get<nvmlIntNvLinkDeviceType_t>("nvmlDeviceGetNvLinkRemoteDeviceType", gpu, link) ==
      NVML_NVLINK_DEVICE_TYPE_SWITCH)
    return "switch";
  // NVML's own text has a longer domain than CUDA's.
  const auto pci = nvml.get<nvmlPciInfo_t>("nvmlDeviceGetNvLinkRemotePciInfo_v2", gpu, link);
  return pci ? fmt::format("{:04x}:{:02x}:{:02x}.0", pci->domain, pci->bus, pci->device) : "";
}

std::optional<std::string> nvlink_domain([[maybe_unused]] const nvml::Library& nvml,
                                         [[maybe_unused]] nvmlDevice_t gpu) {
#ifdef nvmlGpuFabricInfo_v2  // CUDA 12.4 and later
  // Every driver that has the call knows version 2. Its fields begin each later version too.
  nvmlGpuFabricInfoV_t fabric{};
  fabric.version = nvmlGpuFabricInfo_v2;
  if (STALLMAP_NVML(nvml, nvmlDeviceGetGpuFabricInfoV, gpu, &fabric) == NVML_SUCCESS &&
      fabric.state == NVML_GPU_FABRIC_STATE_COMPLETED && fabric.status == NVML_SUCCESS) {
    std::string cluster;
    for (const unsigned char byte : fabric.clusterUuid) cluster += fmt::format("{:02x}", byte);
    if (cluster.find_first_not_of('0') != std::string::npos)
      return fmt::format("{}/{}", cluster, fabric.cliqueId);
  }
#endif
  return std::nullopt;
}

GpuFacts ask(const nvml::Library& nvml, const std::string& uuid) {
  GpuFacts facts;
  nvmlDevice_t gpu = nullptr;
  if (STALLMAP_NVML(nvml, nvmlDeviceGetHandleByUUID, uuid.c_str(), &gpu) != NVML_SUCCESS) {
    // Under MIG, CUDA gives the slice's UUID, which NVML knows by another prefix.
    const std::string slice = "MIG" + uuid.substr(std::min<std::size_t>(3, uuid.size()));
    if (STALLMAP_NVML(nvml, nvmlDeviceGetHandleByUUID, slice.c_str(), &gpu) == NVML_SUCCESS) facts.mig = true;
    return facts;
  }
  facts.mig = nvml.mig(gpu);
  const auto links = nvml.nvlinks(gpu);
  std::vector<std::string> ends;
  for (unsigned link = 0; link < links.size(); ++link) {
    if (links[link] == true) ends.push_back(far_end(nvml, gpu, link));
  }
  if (!nvml.lost()) facts.nvlink_ends = ends;
  facts.max_pcie_generation = nvml.get<unsigned>("nvmlDeviceGetMaxPcieLinkGeneration", gpu);
  facts.max_pcie_width = nvml.get<unsigned>("nvmlDeviceGetMaxPcieLinkWidth", gpu);
  facts.nvlink_domain = nvlink_domain(nvml, gpu);
  return facts;
}

}  // namespace

GpuFacts gpu_facts(const std::string& uuid) {
  try {
    return ask(nvml::Library(), uuid);
  } catch (const base::UsageError&) {
    return {};  // the telemetry reports why
  }
}

}  // namespace stallmap::device
