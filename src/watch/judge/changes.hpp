#pragma once

#include <vector>

#include "record/finding.hpp"
#include "watch/judge/history.hpp"

namespace stallmap::watch {

/// For each cause, the step since which it has cost some hosts steadily more or less, if there is one.
std::vector<TrendRow> find_changes(const History& history, const std::vector<TrainerRow>& trainers);

record::Finding change_finding(const TrendRow& change, bool on_gpus);

}  // namespace stallmap::watch
