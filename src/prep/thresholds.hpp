#pragma once

#include "record/record.hpp"

// Preprocessing: how `prep` judges its sweep.
namespace stallmap::prep::threshold {

/// On a slow host, a sample takes this many times the typical host's CPU time.
inline constexpr double kSlowHost = 1.25;
/// Threads that use under this share of the CPUs that they could have are waiting for something.
inline constexpr double kLeastCpuUse = 0.7;

inline record::Attributes all() {
  return {{"slow_host", kSlowHost}, {"least_cpu_use", kLeastCpuUse}};
}

}  // namespace stallmap::prep::threshold
