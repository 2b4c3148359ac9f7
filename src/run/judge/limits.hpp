#pragma once

#include "run/judge/model_fit.hpp"

namespace stallmap::run {

/// The stall whose removal gains most; the GPU if it is busy enough.
record::Resource limiter_of(const attribution::QueueModel& model, const attribution::Scale& scale);

/// The limiter with its hosts, then any other that binds together with it or whose removal alone would gain
/// much. `busy` is the GPUs' share of a step.
std::vector<record::Limit> limits_of(const RunEvidence& evidence, const attribution::QueueModel& model,
                                     const attribution::Scale& scale, double busy);

/// Hosts that are clearly slower at a resource than their peers, whether or not that costs anything.
std::vector<std::string> slow_hosts(const RunEvidence& evidence, const attribution::QueueModel& model,
                                    record::Resource resource);

struct Prediction {
  base::SamplesPerSecond samples_per_s;
  base::SamplesPerSecond low;
  base::SamplesPerSecond high;
};

Prediction predict(const RunEvidence& evidence, const FittedModel& model, const attribution::Scale& change);
record::WhatIf what_if(const RunEvidence& evidence, const FittedModel& model, record::Resource resource,
                       double factor);

/// Whether checkpoints, and not reads, make most of storage's stall.
bool checkpoints_dominate(const attribution::QueueModel& model, const attribution::Scale& scale = {});

}  // namespace stallmap::run
