#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/peer/paths.hpp"

namespace stallmap::peer {
namespace {

namespace word = peer_word;

std::ptrdiff_t links_to(const PeerGpuRow& gpu, const std::string& end) {
  const std::vector<std::string> ends = base::split(gpu.nvlink_ends, ',');
  return std::count(ends.begin(), ends.end(), end);
}

std::string pcie_route(const PeerGpuRow& gpu, const PeerGpuRow& peer) {
  if (gpu.numa_node >= 0 && peer.numa_node >= 0 && gpu.numa_node != peer.numa_node) return word::kAcrossSockets;
  if (gpu.pci_bridges.empty() || peer.pci_bridges.empty()) return word::kPcie;
  const auto own = base::split(gpu.pci_bridges, '/');
  const auto other = base::split(peer.pci_bridges, '/');
  const auto shared = std::mismatch(own.begin(), own.end(), other.begin(), other.end()).first - own.begin();
  // Below the root complex and its port, the third step is a switch.
  if (shared >= 3) return word::kPcieSwitch;
  return shared > 0 ? "PCIe through a root complex" : "PCIe between root complexes";
}

}  // namespace

std::string link_between(const PeerGpuRow& gpu, const PeerGpuRow& peer,
                         const std::optional<device::PeerAccess>& access) {
  if (gpu.host != peer.host) return word::kMultiNode;
  if (gpu.uuid == peer.uuid) return word::kSameGpu;
  // NVML comes first, and links to a switch are not counted. CUDA's rank and that count can both change when a
  // link fails, and a GPU in a class of its own would be compared with nothing.
  if (links_to(gpu, "switch") > 0 && links_to(peer, "switch") > 0) return word::kNvswitch;
  if (const auto links = links_to(gpu, peer.pci_address); links > 0)
    return word::kNvlink + std::to_string(links);

  const bool ranked = access && access->performance_rank >= 0;
  const std::string rank = ranked ? fmt::format(", rank {}", access->performance_rank) : "";
  if (ranked && access->native_atomics) return "NVLink" + rank;
  const bool ends_known = gpu.nvlinks_up >= 0 && links_to(gpu, "unknown") == 0;
  if (!access && !ends_known) return word::kUnknown;

  const auto generation = std::min(gpu.max_pcie_generation, peer.max_pcie_generation);
  const auto width = std::min(gpu.max_pcie_width, peer.max_pcie_width);
  return pcie_route(gpu, peer) +
         (generation > 0 && width > 0 ? fmt::format(", Gen{} x{}", generation, width) : "") + rank;
}

}  // namespace stallmap::peer
