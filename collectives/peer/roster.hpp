#pragma once

#include "collectives/peer/gpus.hpp"
#include "record/inventory_rows.hpp"

namespace stallmap::peer {

/// Numbers the job's GPUs. `seen` has a row for each GPU that each rank sees. A rank drives the GPU that
/// `ranks` gives it, and each GPU left over goes to the least busy rank that sees it.
std::vector<PeerGpuRow> share_out_gpus(const std::vector<PeerGpuRow>& seen,
                                       const std::vector<record::RankRow>& ranks);

/// Collective. Finds the job's GPUs and opens this rank's. Only rank 0's `ranks` is read.
void enrol_gpus(world::World& world, const record::Table& ranks, const std::string& own_uuid, bool only_own,
                const std::shared_ptr<GpuSet>& gpu_set);

/// Collective. Gives every rank what the others have added to their own rows of `gpu_set.gpus`.
void publish_gpus(world::World& world, GpuSet& gpu_set);

/// The GPUs on the same node as `gpu`, and those in the same NVLink domain if that spans nodes. Both include
/// it.
std::vector<GpuNumber> node_of(const GpuSet& gpu_set, GpuNumber gpu);
std::vector<GpuNumber> domain_of(const GpuSet& gpu_set, GpuNumber gpu);

}  // namespace stallmap::peer
