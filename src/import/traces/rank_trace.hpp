#pragma once

#include "import/rows.hpp"
#include "import/traces/events.hpp"
#include "watch/watch.hpp"

namespace stallmap::import {

/// One rank's trace, as `watch` would have seen its steps. Ranks and steps are not numbered yet.
struct RankTrace {
  struct Step {
    watch::Costs costs;
    std::vector<attribution::ExchangeRow> exchanges{};
    std::vector<watch::CallRow> calls{};
  };

  TraceRow row;
  watch::TrainerRow trainer;
  std::string gpu_name;
  std::vector<watch::GroupRow> groups;
  std::map<std::int64_t, Step> steps;  ///< by the profiler's number
  double first_batch = 0;
  std::vector<std::string> problems;
};

/// Throws a UsageError, without the file's name, if it has no step.
RankTrace steps_of(TraceEvents trace);

}  // namespace stallmap::import
