#include "whatif/judge.hpp"

#include <algorithm>
#include "base/host_list.hpp"

namespace stallmap::whatif {

using record::Resource;

record::Diagnosis explore(const record::RunRecord& record, record::Diagnosis diagnosis,
                          std::optional<attribution::Evidence> evidence,
                          const attribution::Scenario& scenario) {
  const attribution::Explorer explorer =
      attribution::explorer_for(record, std::move(evidence), diagnosis, "this file", "a what-if");
  const bool any = scenario.nodes || scenario.cached || scenario.workers || !scenario.repaired.empty() ||
                   !scenario.excluded.empty() ||
                   std::any_of(scenario.factors.values.begin(), scenario.factors.values.end(),
                               [](const auto& factor) { return factor.has_value(); });
  std::vector<attribution::ScenarioRow> rows;
  for (const Resource resource : record::kResources) {
    attribution::Scenario one;
    one.factors[resource] = any ? scenario.factors[resource] : 2;
    if (one.factors[resource])
      rows.push_back(explorer.row(name_of(resource), one.factors[resource].value(), one));
  }
  if (scenario.nodes)
    rows.push_back(explorer.row("nodes",
                                static_cast<double>(*scenario.nodes) / static_cast<double>(record.nodes.rows()),
                                {.nodes = scenario.nodes}));
  if (scenario.cached) rows.push_back(explorer.row("cache", *scenario.cached, {.cached = scenario.cached}));
  if (scenario.workers)
    rows.push_back(
        explorer.row("workers", static_cast<double>(*scenario.workers), {.workers = scenario.workers}));
  if (!scenario.repaired.empty())
    rows.emplace_back(explorer.row("repair", NAN, {.repaired = scenario.repaired})).hosts =
        base::host_list(scenario.repaired);
  if (!scenario.excluded.empty())
    rows.emplace_back(explorer.row("exclude", NAN, {.excluded = scenario.excluded})).hosts =
        base::host_list(scenario.excluded);
  if (any && rows.size() > 1) rows.push_back(explorer.row("combined", NAN, scenario));
  diagnosis.tables["what_if"] = record::to_table(rows);
  diagnosis.tables["least"] = record::to_table(explorer.least());
  return diagnosis;
}

}  // namespace stallmap::whatif
