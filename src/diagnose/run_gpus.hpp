#pragma once

#include "diagnose/run_evidence.hpp"

// What a `run` shows of single GPUs.
namespace stallmap::diagnose {

/// A finding for each GPU whose step is slower than the median GPU's, with what its telemetry says.
void add_slow_gpus(const RunEvidence& evidence, std::vector<core::Finding>& findings);

/// Whether memory bandwidth or arithmetic takes most of a real GPU's `compute_seconds`.
void add_gpu_bound(const RunEvidence& evidence, double compute_seconds, core::Diagnosis& diagnosis);

}  // namespace stallmap::diagnose
