#pragma once

#include "collectives/peer_rig.hpp"
#include "core/inventory_rows.hpp"

namespace stallmap::collectives {

/// Numbers the job's GPUs. `seen` has a row for each GPU that each rank sees. A rank drives the GPU that
/// `ranks` gives it, and each GPU left over goes to the least busy rank that sees it.
std::vector<core::PeerGpuRow> share_out_gpus(const std::vector<core::PeerGpuRow>& seen,
                                             const std::vector<core::RankRow>& ranks);

/// Collective. Finds the job's GPUs and opens this rank's. Only rank 0's `ranks` is read.
void enrol_gpus(world::World& world, const core::Table& ranks, const std::string& own_uuid, bool only_own,
                const std::shared_ptr<PeerRig>& rig);

/// Collective. Gives every rank what the others have added to their own rows of `rig.gpus`.
void publish_gpus(world::World& world, PeerRig& rig);

/// The GPUs on the same node as `gpu`, and those in the same NVLink domain if that spans nodes. Both include
/// it.
std::vector<GpuNumber> node_of(const PeerRig& rig, GpuNumber gpu);
std::vector<GpuNumber> domain_of(const PeerRig& rig, GpuNumber gpu);

}  // namespace stallmap::collectives
