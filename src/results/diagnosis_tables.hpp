#pragma once

#include "core/diagnosis.hpp"
#include "results/hdf5.hpp"

namespace stallmap::results {

/// Fills /diagnosis. It is for analysis scripts: the program diagnoses afresh and never reads it.
void write_diagnosis(const Handle& group, const core::Diagnosis& diagnosis);

}  // namespace stallmap::results
