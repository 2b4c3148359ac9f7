#pragma once

#include "record/record.hpp"

// docs/traces.md gives the reasons.
namespace stallmap::import::trace_threshold {

inline constexpr double kPythonGap = 1e-3;
inline constexpr double kStubStep = 0.2;
inline constexpr double kWarmUpStep = 1.5;
inline constexpr double kLaunchBound = 0.1;
inline constexpr double kLateRank = 0.05;

inline record::Attributes all() {
  return {{"late_rank", kLateRank},
          {"python_gap", kPythonGap},
          {"stub_step", kStubStep},
          {"warm_up_step", kWarmUpStep},
          {"launch_bound", kLaunchBound}};
}

}  // namespace stallmap::import::trace_threshold
