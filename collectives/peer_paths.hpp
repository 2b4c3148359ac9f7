#pragma once

#include "collectives/peer_rig.hpp"

namespace stallmap::collectives {

struct PathWishes {
  bool host = true;
  bool fabric = true;
};

/// Collective. Allocates and fills this rank's buffers, and maps every other GPU's that it can reach. Returns
/// the paths from this rank's GPUs.
std::vector<core::PeerPathRow> open_paths(world::World& world, const std::shared_ptr<PeerRig>& rig,
                                          PathWishes wishes);

/// Collective. Frees nothing before every rank has unmapped it.
void close_paths(world::World& world, const std::shared_ptr<PeerRig>& rig);

}  // namespace stallmap::collectives
