#pragma once

#include <optional>
#include <vector>

#include "core/diagnosis.hpp"

namespace stallmap::diagnose {

/// Other hardware for a measured job.
struct Scenario {
  core::ByResource<std::optional<double>> factors;
  std::optional<std::int64_t> nodes;
  std::optional<double> cached;  ///< the share of the data that each node's memory holds
};

/// The run's diagnosis, with a what-if for each change, one for all of them together, and the table "least".
/// With no change it doubles each resource. Throws a UsageError if the run cannot support that.
core::Diagnosis explore(const core::RunRecord& record, const Scenario& scenario);

}  // namespace stallmap::diagnose
