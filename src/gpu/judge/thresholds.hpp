#pragma once

#include "record/record.hpp"

// Every line that the judge of `gpu` draws.
namespace stallmap::gpu::threshold {

/// Of the typical GPU's rate. Healthy GPUs differ by a few percent under a power cap.
inline constexpr double kGpuWarn = 0.95;
/// The same, for a failure.
inline constexpr double kGpuFail = 0.90;
/// Of the typical NUMA node's rate, which other jobs disturb more.
inline constexpr double kHostWarn = 0.80;
/// The typical GPU should reach this share of its memory's peak.
inline constexpr double kLeastOfMemoryPeak = 0.70;
/// The same for a GEMM, which never holds the highest clock.
inline constexpr double kLeastOfGemmPeak = 0.40;

inline record::Attributes all() {
  return {{"gpu_warn", kGpuWarn},
          {"gpu_fail", kGpuFail},
          {"host_warn", kHostWarn},
          {"least_of_memory_peak", kLeastOfMemoryPeak},
          {"least_of_gemm_peak", kLeastOfGemmPeak}};
}

}  // namespace stallmap::gpu::threshold
