#include "collectives/peer/paths.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "collectives/peer/roster.hpp"
#include "device/copy_pattern.hpp"
#include "device/gpu_facts.hpp"
#include "device/locality.hpp"
#include "record/packing.hpp"

namespace stallmap::peer {
namespace {

namespace word = peer_word;
using device::Sharing;

constexpr const char* kShowAllGpus =
    "use srun --gpus-per-node=N --gpu-bind=none in place of --gpus-per-task, or add srun "
    "--gres-flags=allow-task-sharing";

/// A GPU's handles, or why it has none.
struct Offer {
  device::Shared ipc;
  device::Shared fabric;
};

std::string all_gather(world::World& world, const std::string& own) {
  return world.broadcast(base::join(world.gather(own), ""));
}

/// Checked at once, so that bad memory is not taken for a bad link later.
void fill_source(const GpuSet& gpu_set, GpuNumber number, const device::Region& region) {
  device::Copier& copier = *gpu_set.own.at(number).copier;
  copier.fill(region, gpu_set.capacity, seed_of(number, false));
  if (const auto wrong = copier.count_wrong(region, gpu_set.capacity, seed_of(number, false)); wrong > 0) {
    throw base::GpuFault({"wrong_data", gpu_set.gpu(number).pci_address},
                         fmt::format("wrong data in the memory of {}, before any copy: {}",
                                     gpu_label(gpu_set.gpu(number)), base::counted(wrong, "word")));
  }
}

void allocate(GpuSet& gpu_set, GpuNumber number, PathWishes wishes) {
  OwnGpu& gpu = gpu_set.own.at(number);
  gpu.memory = gpu.copier->allocate(2 * gpu_set.capacity, Sharing::ipc);
  fill_source(gpu_set, number, gpu.memory.region.value());
  if (wishes.fabric && !domain_of(gpu_set, number).empty()) {
    gpu.fabric_memory = gpu.copier->allocate(2 * gpu_set.capacity, Sharing::fabric);
    if (gpu.fabric_memory.region) fill_source(gpu_set, number, *gpu.fabric_memory.region);
  }
  if (!wishes.host) return;
  PeerGpuRow& row = gpu_set.gpus.at(static_cast<std::size_t>(number));
  const device::HostMemory near = device::allocate_near(2 * gpu_set.capacity, static_cast<int>(row.numa_node));
  row.memory_numa_node = near.numa_node;
  gpu.pinned = gpu.copier->pin(near.region, 2 * gpu_set.capacity);
  gpu.pageable = device::allocate_near(2 * gpu_set.capacity, static_cast<int>(row.numa_node)).region;
  for (const device::Region& region : {gpu.pinned, gpu.pageable})
    device::fill_pattern(region.start.get(), gpu_set.capacity, seed_of(number, true));
}

std::map<GpuNumber, Offer> exchange_offers(world::World& world, const GpuSet& gpu_set) {
  std::string own;
  for (const auto& [number, gpu] : gpu_set.own) {
    own += record::pack(number);
    for (const device::Shared* memory : {&gpu.memory, &gpu.fabric_memory})
      own += record::pack_text(memory->handle) + record::pack_text(memory->problem);
  }
  const std::string all = all_gather(world, own);
  std::map<GpuNumber, Offer> offers;
  for (record::Unpacker parts(all); !parts.empty();) {
    Offer& offer = offers[parts.take<GpuNumber>()];
    for (device::Shared* memory : {&offer.ipc, &offer.fabric}) {
      memory->handle = parts.take_text();
      memory->problem = parts.take_text();
    }
  }
  return offers;
}

bool known_to_nvml(const std::string& uuid) {
  const device::GpuFacts facts = device::gpu_facts(uuid);
  return facts.mig || facts.nvlink_ends || facts.max_pcie_width;
}

/// Opens one GPU's path to one peer.
class PathOpener {
 public:
  PathOpener(GpuSet& gpu_set, GpuNumber gpu, GpuNumber peer)
      : gpu_set_(&gpu_set), own_(&gpu_set.own.at(gpu)), gpu_(&gpu_set.gpu(gpu)), peer_(&gpu_set.gpu(peer)) {}

  PeerPathRow open(const Offer& offer) {
    if (gpu_->host != peer_->host) return over_fabric(offer.fabric);
    if (gpu_->uuid == peer_->uuid) return over_ipc(offer.ipc);
    if (gpu_->mig == 1 || peer_->mig == 1) {
      return row(word::kNone, word::kMig,
                 "MIG slices have neither peer access nor IPC between them; run on whole GPUs");
    }
    if (const auto seen = gpu_set_->ordinals.find(peer_->uuid); seen != gpu_set_->ordinals.end())
      access_ = own_->copier->peer_access(seen->second);
    const std::string refusal = access_ && !access_->possible ? "cudaDeviceCanAccessPeer says no" : "";
    if (gpu_->rank == peer_->rank) return within_process(refusal);
    return refusal.empty() ? over_ipc(offer.ipc) : row(word::kNone, word::kNoPeerAccess, refusal);
  }

 private:
  [[nodiscard]] PeerPathRow row(const char* path, const char* obstacle = "",
                                const std::string& detail = "") const {
    return {.gpu = gpu_->gpu,
            .peer = peer_->gpu,
            .path = path,
            .link = link_between(*gpu_, *peer_, access_),
            .obstacle = obstacle,
            .detail = detail};
  }

  PeerPathRow within_process(std::string refusal) {
    const OwnGpu& other = gpu_set_->own.at(peer_->gpu);
    own_->peers[peer_->gpu] = other.memory.region.value();
    if (refusal.empty()) refusal = own_->copier->enable_peer(other.ordinal);
    return refusal.empty() ? row(word::kPeerAccess) : row(word::kStaged, word::kNoPeerAccess, refusal);
  }

  device::Shared map(const device::Shared& offer, Sharing sharing) {
    if (offer.handle.empty()) return offer;
    device::Shared mapped = own_->copier->open(offer.handle, 2 * gpu_set_->capacity, sharing);
    if (mapped.region) own_->peers[peer_->gpu] = *mapped.region;
    return mapped;
  }

  PeerPathRow over_fabric(const device::Shared& offer) {
    const device::Shared mapped = map(offer, Sharing::fabric);
    return mapped.region ? row(word::kFabric) : row(word::kNone, word::kFabricRefused, mapped.problem);
  }

  PeerPathRow over_ipc(const device::Shared& offer) {
    const device::Shared mapped = map(offer, Sharing::ipc);
    if (mapped.region) return row(word::kIpc);
    const bool visible = gpu_set_->ordinals.contains(peer_->uuid);
    // Under a device cgroup, CUDA's error may be the same as for GPUs that have no path. But a cgroup hides a
    // GPU from NVML too, which CUDA_VISIBLE_DEVICES does not.
    if (mapped.no_peer_access && (visible || known_to_nvml(peer_->uuid)))
      return row(word::kNone, word::kNoPeerAccess, mapped.problem);
    if (!visible) {
      return row(word::kNone, word::kHidden,
                 fmt::format("the ranks cannot reach each other's GPUs, as under a device cgroup ({}); {}",
                             mapped.problem, kShowAllGpus));
    }
    return row(
        word::kNone, word::kIpcRefused,
        mapped.problem + "; run a node's ranks in one container, or start one rank that sees all its GPUs");
  }

  GpuSet* gpu_set_;
  OwnGpu* own_;
  const PeerGpuRow* gpu_;
  const PeerGpuRow* peer_;
  std::optional<device::PeerAccess> access_;
};

void publish_obstacles(world::World& world, GpuSet& gpu_set, const std::vector<PeerPathRow>& paths) {
  struct Indirect {
    GpuNumber gpu;
    GpuNumber peer;
    bool staged;
  };
  std::string own;
  for (const PeerPathRow& path : paths) {
    if (!path.obstacle.empty()) own += record::pack(Indirect{path.gpu, path.peer, path.path == word::kStaged});
  }
  const std::string all = all_gather(world, own);
  for (record::Unpacker parts(all); !parts.empty();) {
    const auto pair = parts.take<Indirect>();
    (pair.staged ? gpu_set.staged : gpu_set.unreachable).emplace(pair.gpu, pair.peer);
  }
}

}  // namespace

std::vector<PeerPathRow> open_paths(world::World& world, const std::shared_ptr<GpuSet>& gpu_set,
                                    PathWishes wishes) {
  for (const auto& entry : gpu_set->own)
    on_gpu_thread(world, "buffers to be filled",
                  [=, number = entry.first] { allocate(*gpu_set, number, wishes); });
  publish_gpus(world, *gpu_set);
  const std::map<GpuNumber, Offer> offers = exchange_offers(world, *gpu_set);

  std::vector<PeerPathRow> paths;
  for (const auto& entry : gpu_set->own) {
    const GpuNumber gpu = entry.first;
    std::set<GpuNumber> peers;
    for (const GpuNumber peer : node_of(*gpu_set, gpu)) peers.insert(peer);
    for (const GpuNumber peer : wishes.fabric ? domain_of(*gpu_set, gpu) : std::vector<GpuNumber>{})
      peers.insert(peer);
    peers.erase(gpu);
    for (const GpuNumber peer : peers) {
      paths.push_back(session::off_main_thread(world, "a peer's memory to be mapped",
                                               [=, offer = offers.at(peer)](const auto& /*stop*/) {
                                                 return PathOpener(*gpu_set, gpu, peer).open(offer);
                                               }));
    }
  }
  publish_obstacles(world, *gpu_set, paths);
  return paths;
}

void close_paths(world::World& world, const std::shared_ptr<GpuSet>& gpu_set) {
  on_gpu_thread(world, "peers' memory to be unmapped", [gpu_set] {
    for (auto& entry : gpu_set->own) entry.second.peers.clear();
  });
  world.barrier();
  on_gpu_thread(world, "buffers to be freed", [gpu_set] { gpu_set->own.clear(); });
}

}  // namespace stallmap::peer
