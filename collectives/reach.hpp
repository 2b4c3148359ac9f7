#pragma once

#include <set>
#include <utility>

#include "collectives/backend.hpp"

namespace stallmap::collectives {

/// Pairs of ranks, the lower first.
using DeadPairs = std::set<std::pair<int, int>>;

/// Collective over the whole job. Each rank of the group asks its `partners` (ranks) for an echo through that
/// interface, all at once and over UDP, which can be given up where MPI and NCCL would hang. Every rank gets
/// the pairs in which either had no answer.
DeadPairs find_dead_pairs(world::World& world, const Group& group, std::set<int> partners,
                          const std::string& interface);

}  // namespace stallmap::collectives
