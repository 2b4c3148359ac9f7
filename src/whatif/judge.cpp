#include "whatif/judge.hpp"

#include <fmt/format.h>
#include <algorithm>
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/lead.hpp"

namespace stallmap::whatif {

using record::Resource;

namespace {

std::string change_in_words(const attribution::ScenarioRow& row, std::size_t nodes) {
  if (row.resource == "combined") return "With all these changes";
  if (row.resource == "workers") return fmt::format("With num_workers={}", row.factor);
  if (row.resource == "repair") return fmt::format("With {} repaired", row.hosts);
  if (row.resource == "exclude") return "Without " + row.hosts;
  if (row.resource == "cache")
    return fmt::format("With {} of the data cached", base::format_percent(row.factor));
  if (row.resource == "nodes")
    return "On " + base::counted(std::round(row.factor * static_cast<double>(nodes)), "node");
  const std::string part = row.resource == "cpu"       ? "CPUs"
                           : row.resource == "gpu"     ? "GPUs"
                           : row.resource == "network" ? "a network"
                                                       : row.resource;
  return fmt::format("With {} {} as fast", part,
                     row.factor == 2 ? "twice" : fmt::format("{:g} times", row.factor));
}

/// The answer is the change that was asked about, or else the one that gains most.
void add_lead(const std::vector<attribution::ScenarioRow>& rows, bool asked, std::size_t nodes,
              record::Diagnosis& diagnosis) {
  const attribution::ScenarioRow row =
      asked ? rows.back()
            : std::ranges::max(rows, {}, [](const auto& any) { return std::fmax(any.samples_per_s, 0); });
  const std::string change = change_in_words(row, nodes);
  diagnosis.headline =
      std::isnan(row.samples_per_s)
          ? fmt::format("{}, this job would make {} to {} samples/s; it now makes {}.", change,
                        base::format_number(row.low), base::format_number(row.high),
                        base::format_number(diagnosis.end_to_end))
          : fmt::format("{}, this job would make about {} samples/s ({:+}%{}); it now makes {}.", change,
                        base::format_number(row.samples_per_s),
                        std::lround(100 * (row.samples_per_s / diagnosis.end_to_end - 1)),
                        row.extrapolated != 0 ? ", EXTRAPOLATED" : "",
                        base::format_number(diagnosis.end_to_end));
  diagnosis.detail = "As it was measured: " + diagnosis.verdict.value_or(record::Verdict{}).text;
}

}  // namespace

record::Diagnosis explore(const record::RunRecord& record, record::Diagnosis diagnosis,
                          std::optional<attribution::Evidence> evidence,
                          const attribution::Scenario& scenario) {
  // A record with only a timeline gets its verdict here, and the advice must follow that.
  if (!diagnosis.verdict) diagnosis.next_step.clear();
  const attribution::Explorer explorer =
      attribution::explorer_for(record, std::move(evidence), diagnosis, "this file", "a what-if");
  // The answer takes the place of what is wrong with the job, and the advice is about that.
  const std::string trouble =
      diagnosis.headline.empty() ? record::failure_line(diagnosis.findings) : diagnosis.headline;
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
  add_lead(rows, any, record.nodes.rows(), diagnosis);
  diagnosis.next_step = record::next_step_of(record, diagnosis, false);
  if (!trouble.empty()) diagnosis.next_step = "First see to this: " + trouble + " " + diagnosis.next_step;
  diagnosis.tables["what_if"] = record::to_table(rows);
  diagnosis.tables["least"] = record::to_table(explorer.least());
  return diagnosis;
}

}  // namespace stallmap::whatif
