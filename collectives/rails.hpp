#pragma once

#include "collectives/rail_plan.hpp"
#include "world/placement.hpp"

// Finding a job's rails, and tying the libraries to them.
namespace stallmap::collectives {

/// Before MPI starts. On a node with several RDMA ports, ties UCX in the node's rank k to port k.
void pin_mpi(const std::vector<std::string>& named);
/// Before NCCL's first call. Ties it to one port, with no way round through another GPU.
void pin_nccl(const core::RailPortRow& port);

/// Collective. The plan, the same on every rank. `gpu_address` is empty where there are no GPUs.
std::vector<core::RailPortRow> find_rails(world::World& world, const world::Placement& placement,
                                          const std::vector<std::string>& named,
                                          const std::string& gpu_address);

/// This node's port of that name, as it is now. Its state is "absent" if it has gone.
core::PortRow own_port(const core::RailPortRow& port);

}  // namespace stallmap::collectives
