#pragma once

#include "record/record.hpp"

// Traces: how `import trace` reads PyTorch's traces.
namespace stallmap::import::trace_threshold {

/// A gap between two operators that is shorter than this many seconds counts as part of launching kernels.
inline constexpr double kPythonGap = 1e-3;
/// A last step under this share of the median one is left out. The profiler begins a step that the loop has no
/// batch for.
inline constexpr double kStubStep = 0.2;
/// A job's first step is left out if it is over this many times the median one, since it sets everything up.
inline constexpr double kWarmUpStep = 1.5;
/// A job is bound by launches if they take this share of a step.
inline constexpr double kLaunchBound = 0.1;
/// A rank that comes last in most steps is named if the others wait this share of a step for it.
inline constexpr double kLateRank = 0.05;

inline record::Attributes all() {
  return {{"late_rank", kLateRank},
          {"python_gap", kPythonGap},
          {"stub_step", kStubStep},
          {"warm_up_step", kWarmUpStep},
          {"launch_bound", kLaunchBound}};
}

}  // namespace stallmap::import::trace_threshold
