#include "whatif/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "run/run.hpp"

namespace stallmap::whatif {

using record::Resource;

record::Diagnosis explore(const record::RunRecord& record, record::Diagnosis diagnosis,
                          const run::Scenario& scenario) {
  if (record.command != "run")
    throw base::UsageError(fmt::format("whatif needs the results of run, and these are of {}", record.command));
  if (diagnosis.what_if.empty())
    throw base::UsageError("this run cannot support a what-if. " +
                           diagnosis.verdict.value_or(record::Verdict{}).text);
  const run::Explorer explorer(record);
  const bool any = scenario.nodes || scenario.cached ||
                   std::any_of(scenario.factors.values.begin(), scenario.factors.values.end(),
                               [](const auto& factor) { return factor.has_value(); });
  std::vector<attribution::ScenarioRow> rows;
  for (const Resource resource : record::kResources) {
    run::Scenario one;
    one.factors[resource] = any ? scenario.factors[resource] : 2;
    if (one.factors[resource])
      rows.push_back(explorer.row(name_of(resource), one.factors[resource].value(), one));
  }
  if (scenario.nodes)
    rows.push_back(explorer.row("nodes",
                                static_cast<double>(*scenario.nodes) / static_cast<double>(record.nodes.rows()),
                                {{}, scenario.nodes, {}}));
  if (scenario.cached) rows.push_back(explorer.row("cache", *scenario.cached, {{}, {}, scenario.cached}));
  if (any && rows.size() > 1) rows.push_back(explorer.row("combined", NAN, scenario));
  diagnosis.tables["what_if"] = record::to_table(rows);
  diagnosis.tables["least"] = record::to_table(explorer.least());
  return diagnosis;
}

}  // namespace stallmap::whatif
