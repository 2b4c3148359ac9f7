#pragma once

#include "attribution/judge/shares.hpp"
#include "attribution/replay.hpp"

namespace stallmap::attribution {

struct FittedModel {
  QueueModel queues;
  /// By what share the replay missed the measured step time before it was fitted to it.
  double misfit = 0;
};

/// The recorded service times, adjusted until their replay takes as long as the steps did.
FittedModel fit_model(const Evidence& evidence, const std::shared_ptr<const Meeting>& meeting,
                      const Breakdown& step);

}  // namespace stallmap::attribution
