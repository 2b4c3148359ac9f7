#pragma once

#include "run/judge/evidence.hpp"

namespace stallmap::run {

/// For a run with --from: adds the table "watched", which sets it against that job.
void set_against_watched(const RunEvidence& run, record::Diagnosis& diagnosis);

}  // namespace stallmap::run
