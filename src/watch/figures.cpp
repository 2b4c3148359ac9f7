#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "record/schema.hpp"
#include "watch/judge.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                 record::Figures& figures) {
  if (std::isnan(diagnosis.end_to_end)) return;
  using record::Resource;
  const auto add_stage = [&](const std::string& stage, double rate) -> record::Figure& {
    return figures.list.emplace_back(
        record::Figure{.gauge = "stage_samples_per_second",
                       .description = "Each stage's rate alone, and the pipeline's: samples_per_s",
                       .labels = {{"stage", stage}},
                       .value = rate});
  };
  for (const Resource resource : {Resource::storage, Resource::cpu, Resource::gpu}) {
    record::Figure& figure = add_stage(stage_name(resource), diagnosis.alone[resource].samples_per_s);
    if (resource == Resource::gpu && !std::isnan(figure.value))
      figure.shown = {.subject = "The watched job", .name = "compute alone", .units = "samples/s"};
  }
  record::Figure& achieved = add_stage("end_to_end", diagnosis.end_to_end);
  achieved.shown = {.subject = "The watched job", .name = "achieved", .units = "samples/s"};
  if (std::ranges::count(diagnosis.findings, "missing_ranks", &record::Finding::kind) == 0 &&
      record::text_of(record.settings, "batch_size_from") != "none")
    achieved.compared = {.kind = "training",
                         .name = fmt::format("{} on {}", record::text_of(record.settings, "workload"),
                                             base::counted(record.ranks.rows(), "rank"))};
  // Trying others is what two watched runs are compared for, so the rate's name leaves these out.
  for (const char* name :
       {"batch_size", "num_workers", "prefetch_factor", "persistent_workers", "pin_memory"}) {
    if (const double value = record::number_of(record.settings, name); value >= 0)
      figures.settings.emplace_back(name, fmt::format("{:.0f}", value));
  }
  figures.add({"step_share_ratio", "share", {"part"}}, record::shares_table(diagnosis));
  figures.add({"what_if_samples_per_second", "samples_per_s", {"resource", "factor"}},
              record::what_if_table(diagnosis));
  figures.add({"run_share_ratio", "share", {"part"}}, diagnosis.table("apart"));
  figures.add({"steps_taken", "steps_taken"}, diagnosis.table("judged"));
  if (figures.list.back().gauge == "steps_taken")
    figures.list.back().description = "The steps that the job's latest attempt has taken";
}

}  // namespace stallmap::watch
