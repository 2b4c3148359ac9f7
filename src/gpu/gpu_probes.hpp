#pragma once

#include "gpu/trial_runner.hpp"

// The probes that run on each GPU alone, on all GPUs at once. Each ends at about `end`.
namespace stallmap::gpu {

/// The size of an array that no cache can hold much of: a power of two.
core::Bytes large_array(const core::GpuSpecRow& gpu);

probe::Result measure_stream(Bench& bench, TrialRunner runner, core::TimePoint end);
probe::Result sweep_working_set(Bench& bench, TrialRunner runner, core::TimePoint end);
probe::Result sweep_stride(Bench& bench, TrialRunner runner, core::TimePoint end);
probe::Result sweep_in_flight(Bench& bench, TrialRunner runner, core::TimePoint end);
probe::Result measure_managed(Bench& bench, TrialRunner runner, core::TimePoint end, core::Bytes size);

/// Collective. Doubles the matrices until the median GPU's rate stops rising, then holds the best size, which
/// is the same on every rank.
probe::Result measure_gemm(world::World& world, Bench& bench, TrialRunner runner, core::TimePoint end,
                           core::Precision precision);

}  // namespace stallmap::gpu
