#pragma once

#include "collectives/transport/traffic_plan.hpp"
#include "record/record.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {

/// A step's collectives, going by the latest calls of one rank. That makes `calls_in_step` of them in a step.
std::vector<transport::StepCollective> traffic_of(const record::RunRecord& record, const TrainerRow& trainer,
                                                  double calls_in_step);

}  // namespace stallmap::watch
