#pragma once

#include "diagnose/model_fit.hpp"

namespace stallmap::diagnose {

/// Says which property of the limiter binds, and lists what to do: first the free changes that a trial showed
/// to help. `diagnosis` has its limiter and what-ifs.
void add_remedies(const RunEvidence& evidence, const FittedModel& model, core::Diagnosis& diagnosis);

}  // namespace stallmap::diagnose
