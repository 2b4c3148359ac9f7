#pragma once

#include "run/judge/evidence.hpp"

namespace stallmap::run {

/// The step time at each rung of the ladder. Adding a stage cannot make a step shorter, so where noise says
/// that it did, the later and longer probe is believed.
struct LadderTimes {
  double busy = 0;         ///< the median GPU's compute
  double slowest_gpu = 0;  ///< with the wait for slower GPUs and for copies
  double device = 0;       ///< with the host's cost of driving the device
  double with_network = 0;
  double with_prep = 0;
  double whole = 0;
};

/// These need the probes gpu, prep, fetch and pipeline, and gpu_network if there are several ranks.
LadderTimes ladder_times(const RunEvidence& evidence);
record::TimeShare time_shares(const RunEvidence& evidence, const LadderTimes& ladder);

/// For each step, the rank that waited least in the all-reduce came last. The others' extra wait goes to its
/// host and to what held it up. The largest comes first.
std::vector<record::Blame> blame(const RunEvidence& evidence);

}  // namespace stallmap::run
