#pragma once

#include <vector>

#include "run/judge/evidence.hpp"

namespace stallmap::run {

/// Each rank's time for one batch when the stage ran alone; empty if it was not measured. Reads are scaled to
/// files of the mean size, because a rank that drew large files is not a slow one.
std::vector<double> batch_seconds_alone(const RunEvidence& evidence, record::Resource resource);

/// F, P, N or G.
record::StageRate rate_alone(const RunEvidence& evidence, record::Resource resource);

}  // namespace stallmap::run
