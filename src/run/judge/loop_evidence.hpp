#pragma once

#include "attribution/evidence.hpp"
#include "run/judge/evidence.hpp"

namespace stallmap::run {

/// Makes the timeline of a run with --workers that of a real job, which is judged as a watched one is.
void add_job(const RunEvidence& run, const attribution::Ladder& ladder, attribution::Timeline& timeline);

}  // namespace stallmap::run
