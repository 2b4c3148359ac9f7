#pragma once

#include <string>

#include "diagnose/run_evidence.hpp"

namespace stallmap::diagnose {

/// The one sentence that leads the output. `diagnosis` has a limiter, its shares and its what-ifs.
std::string verdict_sentence(const RunEvidence& evidence, const core::Diagnosis& diagnosis);

}  // namespace stallmap::diagnose
