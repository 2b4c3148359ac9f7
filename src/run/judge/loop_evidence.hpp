#pragma once

#include "attribution/evidence.hpp"
#include "run/judge/evidence.hpp"

namespace stallmap::run {

/// How far reads are held back by a shared bandwidth, if `growth` times the readers read `gain` times as fast.
double bandwidth_bound(double growth, double gain);

/// Makes the timeline of a run with --workers that of a real job, which is judged as a watched one is.
void add_job(const RunEvidence& run, const attribution::Ladder& ladder, attribution::Timeline& timeline);

}  // namespace stallmap::run
