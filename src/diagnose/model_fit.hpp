#pragma once

#include "diagnose/replay.hpp"
#include "diagnose/shares.hpp"

namespace stallmap::diagnose {

struct FittedModel {
  QueueModel queues;
  /// By what share the replay missed the measured step time before it was fitted to it.
  double misfit = 0;
};

/// The recorded service times, adjusted until their replay takes as long as the ladder's rungs did.
FittedModel fit_model(const RunEvidence& evidence, const LadderTimes& ladder, const core::TimeShare& share);

}  // namespace stallmap::diagnose
