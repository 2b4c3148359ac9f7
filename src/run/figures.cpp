#include "record/schema.hpp"
#include "run/judge.hpp"

namespace stallmap::run {

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                 record::Figures& figures) {
  if (!diagnosis.verdict) return;
  // The default goes unsaid, so that figures keep the names that they have in files without that setting.
  const char* engine = record::text_of(record.settings, "read_engine") == "posix" ? "" : "read_engine";
  const std::string workload = record::with_settings(
      record, {"data", "batch_size", "prep", "gradient_bytes", "collectives", "read_threads", "prep_threads",
               "read_method", engine, "workload_sample_bytes", "num_workers", "sample_cpu_seconds"});
  const auto add_stage = [&](const std::string& stage, double rate) -> record::Figure& {
    figures.list.push_back({.gauge = "stage_samples_per_second",
                            .description = "Each stage's rate alone, and the pipeline's: samples_per_s",
                            .labels = {{"stage", stage}},
                            .value = rate});
    return figures.list.back();
  };
  using record::Resource;
  // Trends join files of all releases on these names, so they stay.
  for (const auto& [resource, caption] : {std::pair(Resource::storage, "F  fetch"),
                                          {Resource::cpu, "P  prep"},
                                          {Resource::network, "N  all-reduce"},
                                          {Resource::gpu, "G  GPU"}}) {
    const record::StageRate& rate = diagnosis.alone[resource];
    record::Figure& figure = add_stage(stage_name(resource), rate.samples_per_s);
    figure.shown = {.subject = "Each stage alone",
                    .name = std::string(caption) + (rate.at_least ? ", at least" : ""),
                    .units = "samples/s"};
    // G is often an input.
    if (resource != Resource::gpu && !rate.at_least)
      figure.compared = {.kind = resource == Resource::storage ? "storage" : "job",
                         .name = stage_name(resource) + workload};
  }
  add_stage("end_to_end", diagnosis.end_to_end).shown = {
      .subject = "The job", .name = "achieved", .units = "samples/s"};
  figures.add({"step_share_ratio", "share", {"part"}}, record::shares_table(diagnosis));
  figures.add({"what_if_samples_per_second", "samples_per_s", {"resource", "factor"}},
              record::what_if_table(diagnosis));
}

}  // namespace stallmap::run
