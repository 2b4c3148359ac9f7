#pragma once

#include <set>
#include <utility>

#include "collectives/links/rail_plan.hpp"
#include "collectives/transport/backend.hpp"
#include "world/placement.hpp"

namespace stallmap::links {

/// Before MPI starts. On a node with several RDMA ports, ties UCX in the node's rank k to port k.
void pin_mpi(const std::vector<std::string>& named);
/// Before NCCL's first call. Ties it to one port, with no way round through another GPU.
void pin_nccl(const RailPortRow& port);

/// Collective. The plan, the same on every rank. `gpu_address` is empty where there are no GPUs.
std::vector<RailPortRow> find_rails(world::World& world, const world::Placement& placement,
                                    const std::vector<std::string>& named, const std::string& gpu_address);

/// This node's port of that name, as it is now. Its state is "absent" if it has gone.
record::PortRow own_port(const RailPortRow& port);

/// Pairs of ranks, the lower first.
using DeadPairs = std::set<std::pair<int, int>>;

/// Collective over the whole job. Each rank of the group asks its `partners` (ranks) for an echo through that
/// interface, all at once and over UDP, which can be given up where MPI and NCCL would hang. Every rank gets
/// the pairs in which either had no answer.
DeadPairs find_dead_pairs(world::World& world, const transport::Group& group, std::set<int> partners,
                          const std::string& interface);

}  // namespace stallmap::links
