#pragma once

#include "attribution/judge/model_fit.hpp"

namespace stallmap::attribution {

/// The stall whose removal gains most; the GPU if it is busy enough.
record::Resource limiter_of(const QueueModel& model, const Scale& scale);

/// The limiter with its hosts, then any other that binds together with it or whose removal alone would gain
/// much. `busy` is the GPUs' share of a step.
std::vector<record::Limit> limits_of(const Evidence& evidence, const QueueModel& model, const Scale& scale,
                                     double busy);

struct Prediction {
  base::SamplesPerSecond samples_per_s;
  base::SamplesPerSecond low;
  base::SamplesPerSecond high;
};

/// Whether the job waits for a loader of which only a trace is known. Storage and CPU then get only ranges.
bool hides_loader(const Timeline& timeline);

Prediction predict(const Evidence& evidence, const FittedModel& model, const Scale& change);
/// With hardware that many times as fast. Prep that waits for something else waits as long on any CPU.
Scale with_faster(const Evidence& evidence, record::Resource resource, double factor, const Scale& scale = {});
record::WhatIf what_if(const Evidence& evidence, const FittedModel& model, record::Resource resource,
                       double factor);

/// Whether checkpoints, and not reads, make most of storage's stall.
bool checkpoints_dominate(const QueueModel& model, const Scale& scale = {});

}  // namespace stallmap::attribution
