#pragma once

#include "attribution/replay.hpp"
#include "run/judge/shares.hpp"

namespace stallmap::run {

struct FittedModel {
  attribution::QueueModel queues;
  /// By what share the replay missed the measured step time before it was fitted to it.
  double misfit = 0;
};

/// The recorded service times, adjusted until their replay takes as long as the ladder's rungs did.
FittedModel fit_model(const RunEvidence& evidence, const LadderTimes& ladder, const record::TimeShare& share);

}  // namespace stallmap::run
