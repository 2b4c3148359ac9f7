#pragma once

#include <vector>

#include "record/record.hpp"
#include "watch/judge/history.hpp"

// What the whole attempt came to.
namespace stallmap::watch {

/// The job's own account of its workload, under the names that `run` uses.
void add_workload_settings(const std::vector<TrainerRow>& trainers, const std::vector<WindowRow>& windows,
                           record::Attributes& settings);

/// Those of which no part came.
std::vector<int> missing_ranks(const record::RunRecord& record);

std::vector<ApartRow> time_apart(const History& history);

}  // namespace stallmap::watch
