#pragma once

#include "record/record.hpp"

// GPU rates: how `gpu`, `validate` and `check` judge memory bandwidth and matrix rates.
namespace stallmap::gpu::threshold {

/// A GPU gets a warning if two matrix tests are under this share of the typical GPU's rate. Healthy GPUs differ
/// by 5% to 8% under a power cap.
inline constexpr double kGpuWarn = 0.90;
/// A GPU fails if two matrix tests are under this share of the typical GPU's rate.
inline constexpr double kGpuFail = 0.85;
/// A GPU fails under this share of like GPUs' rate after the load of `validate --soak`.
inline constexpr double kHotGpuFail = kGpuFail;
/// A GPU gets a warning if two memory tests are under this share of the typical GPU's rate. The memory's clock
/// is fixed, so these vary less.
inline constexpr double kMemoryWarn = 0.95;
/// A GPU fails if two memory tests are under this share of the typical GPU's rate.
inline constexpr double kMemoryFail = 0.90;
/// One test alone fails a GPU only under this share, since one of nine may cross the other lines by chance.
inline constexpr double kOneTestFail = 0.70;
/// A NUMA node's memory gets a warning under this share of the typical one's rate. Other jobs disturb it more.
inline constexpr double kHostWarn = 0.80;
/// The typical GPU should reach this share of its memory's theoretical peak.
inline constexpr double kLeastOfMemoryPeak = 0.70;
/// The typical GPU should reach this share of its peak in a matrix test, which never holds the highest clock.
inline constexpr double kLeastOfGemmPeak = 0.40;

/// The same share for fp8, and for an L40S, which meet the power cap far sooner.
inline constexpr double kLeastOfCappedPeak = 0.25;

inline record::Attributes all() {
  return {{"gpu_warn", kGpuWarn},
          {"gpu_fail", kGpuFail},
          {"hot_gpu_fail", kHotGpuFail},
          {"gpu_memory_warn", kMemoryWarn},
          {"gpu_memory_fail", kMemoryFail},
          {"one_test_fail", kOneTestFail},
          {"least_of_capped_peak", kLeastOfCappedPeak},
          {"host_warn", kHostWarn},
          {"least_of_memory_peak", kLeastOfMemoryPeak},
          {"least_of_gemm_peak", kLeastOfGemmPeak}};
}

}  // namespace stallmap::gpu::threshold
