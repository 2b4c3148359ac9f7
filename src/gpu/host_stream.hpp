#pragma once

#include "core/units.hpp"
#include "probe/probe.hpp"
#include "world/placement.hpp"

namespace stallmap::gpu {

/// Collective. STREAM in host memory, with a thread on each CPU of the job, in the memory of its own NUMA node.
probe::Result measure_host_stream(world::World& world, const world::Placement& placement, core::TimePoint end);

/// About the memory that it takes on a node, for each rank.
core::Bytes host_stream_memory(const world::Placement& placement);

}  // namespace stallmap::gpu
