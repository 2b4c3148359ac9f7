#pragma once

#include "attribution/evidence.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::run {

/// The device was held for a pipeline's bubble as if it computed. This takes that out of `busy`, and
/// charges it as imbalance. `ratio` is the bubble over the compute.
void separate_bubble(double ratio, const attribution::Evidence& evidence, record::Diagnosis& diagnosis);

}  // namespace stallmap::run
