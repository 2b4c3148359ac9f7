#pragma once

#include "record/record.hpp"

// Workloads: how `run` and `prep` set the samples against the workload.
namespace stallmap::workload::threshold {

/// Samples that are this many times larger or smaller than the workload's get a warning.
inline constexpr double kUnlikeSamples = 1.3;
/// A sample may be this many bytes larger beside that, since a tar file adds as much.
inline constexpr std::int64_t kSampleOverheadBytes = 1024;

inline record::Attributes all() {
  return {{"unlike_samples", kUnlikeSamples}, {"sample_overhead_bytes", kSampleOverheadBytes}};
}

}  // namespace stallmap::workload::threshold
