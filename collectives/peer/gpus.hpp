#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "collectives/peer/rows.hpp"
#include "device/copier.hpp"
#include "session/sampling.hpp"

namespace stallmap::peer {

/// A GPU's place in GpuSet::gpus.
using GpuNumber = std::int64_t;
/// In place of a peer: the host memory beside the GPU that copies.
inline constexpr GpuNumber kHost = -1;

/// A GPU that this rank drives. Each region has two halves of the set's capacity: a source, which holds the
/// GPU's pattern and never changes, and an inbox.
struct OwnGpu {
  int ordinal = 0;
  std::shared_ptr<device::Copier> copier;
  device::Shared memory;
  device::Shared fabric_memory;
  device::Region pinned;
  device::Region pageable;
  /// Other GPUs' memory, as this one reaches it.
  std::map<GpuNumber, device::Region> peers;
};

/// The job's GPUs, and this rank's buffers on its own.
struct GpuSet {
  std::vector<PeerGpuRow> gpus;
  std::map<GpuNumber, OwnGpu> own;
  /// The ordinals of the GPUs that this process sees, by UUID.
  std::map<std::string, int> ordinals;
  /// The largest copy, which is the same on every rank.
  base::Bytes capacity = 0;
  /// The whole job's pairs (the GPU that copies, the other) that have no direct path.
  std::set<std::pair<GpuNumber, GpuNumber>> staged;
  std::set<std::pair<GpuNumber, GpuNumber>> unreachable;

  [[nodiscard]] const PeerGpuRow& gpu(GpuNumber number) const {
    return gpus.at(static_cast<std::size_t>(number));
  }
};

/// The pattern in a GPU's sources. Seeds are so far apart that no word is in two patterns.
constexpr std::uint64_t seed_of(GpuNumber gpu, bool on_host) {
  return static_cast<std::uint64_t>(2 * gpu + (on_host ? 3 : 2)) << 40U;
}
/// What an inbox holds before a copy.
inline constexpr std::uint64_t kBlankSeed = 1;

/// Runs calls into the GPU on a thread that can be abandoned. `work` must own all that it touches.
template <class Work>
void on_gpu_thread(world::World& world, const char* what, Work work) {
  session::off_main_thread(world, what, [work](const base::Workers::StopFlag& /*stop*/) {
    work();
    return true;
  });
}

}  // namespace stallmap::peer
