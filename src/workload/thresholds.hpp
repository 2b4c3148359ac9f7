#pragma once

#include "record/record.hpp"

// Every line that is drawn between a workload and its samples.
namespace stallmap::workload::threshold {

/// Samples this many times larger or smaller than the workload's are not its own.
inline constexpr double kUnlikeSamples = 1.3;
/// A tar adds up to this much to each sample.
inline constexpr std::int64_t kSampleOverheadBytes = 1024;

inline record::Attributes all() {
  return {{"unlike_samples", kUnlikeSamples}, {"sample_overhead_bytes", kSampleOverheadBytes}};
}

}  // namespace stallmap::workload::threshold
