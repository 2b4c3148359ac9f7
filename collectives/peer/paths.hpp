#pragma once

#include <optional>
#include <string>

#include "collectives/peer/gpus.hpp"
#include "collectives/peer/rows.hpp"
#include "device/copier.hpp"

namespace stallmap::peer {

/// Names the class of link between two GPUs, such that sound pairs of one class and model run alike. `access`
/// is absent where the process sees only one of them.
std::string link_between(const PeerGpuRow& gpu, const PeerGpuRow& peer,
                         const std::optional<device::PeerAccess>& access);

struct PathWishes {
  bool host = true;
  bool fabric = true;
};

/// Collective. Allocates and fills this rank's buffers, and maps every other GPU's that it can reach. Returns
/// the paths from this rank's GPUs.
std::vector<PeerPathRow> open_paths(world::World& world, const std::shared_ptr<GpuSet>& gpu_set,
                                    PathWishes wishes);

/// Collective. Frees nothing before every rank has unmapped it.
void close_paths(world::World& world, const std::shared_ptr<GpuSet>& gpu_set);

}  // namespace stallmap::peer
