#include "session/feature.hpp"

#include <algorithm>

#include "attribution/evidence.hpp"
#include "record/gpu_health.hpp"
#include "record/lead.hpp"
#include "record/schema.hpp"
#include "record/thresholds.hpp"

namespace stallmap::session {

std::vector<options::Command> Features::commands() const {
  std::vector<options::Command> commands;
  for (const Feature& feature : table_) commands.push_back(feature.command);
  return commands;
}

const Feature* Features::find(const std::string& command) const {
  const auto found =
      std::ranges::find_if(table_, [&](const Feature& feature) { return feature.command.name == command; });
  return found != table_.end() ? &*found : nullptr;
}

record::RunRecord Features::load(const std::string& path) const {
  record::RunRecord record = record::load(path);
  if (const Feature* feature = find(record.command); feature != nullptr && feature->bring_up_to_date != nullptr)
    feature->bring_up_to_date(path, record);
  return record;
}

record::Diagnosis Features::diagnose(const record::RunRecord& record) const {
  const Feature* feature = find(record.command);
  record::Diagnosis diagnosis =
      feature != nullptr && feature->judge != nullptr ? feature->judge(record) : record::Diagnosis{};
  if (feature == nullptr || !feature->judges_gpu_health) {
    for (record::Finding& finding : record::gpu_health_findings(record))
      diagnosis.findings.push_back(std::move(finding));
  }
  if (std::ranges::any_of(record.probes, [](const auto& probe) { return probe.tables.contains("telemetry"); }))
    diagnosis.thresholds.merge(record::telemetry_threshold::all());
  const record::Figures rates = figures(record, diagnosis);
  if (record::number_of(record.settings, "dry_run") != 1)
    diagnosis.next_step = record::next_step_of(record, diagnosis, !rates.list.empty());
  if (record::text_of(record.settings, "device") == "simulated") {
    diagnosis.findings.push_back(
        {.kind = "simulated",
         .severity = record::Severity::warn,
         .text = "The GPUs are stand-ins for tests, and their rates come from a model.",
         .part = record::Part::measurement,
         .scope = record::Scope::job});
  }
  diagnosis.details["headlines"] = record::to_table(rates.headlines());
  return diagnosis;
}

std::optional<attribution::Evidence> Features::evidence(const record::RunRecord& record) const {
  if (const Feature* feature = find(record.command); feature != nullptr && feature->evidence != nullptr)
    return feature->evidence(record);
  std::optional<attribution::Timeline> timeline = attribution::stored_timeline(record);
  if (!timeline) return std::nullopt;
  return attribution::Evidence{.timeline = std::move(*timeline)};
}

output::Printer Features::printer(const record::RunRecord& record) const {
  const Feature* feature = find(record.command);
  return feature != nullptr ? feature->printer : output::Printer{};
}

record::Figures Features::figures(const record::RunRecord& record, const record::Diagnosis& diagnosis) const {
  record::Figures figures;
  if (const Feature* feature = find(record.command); feature != nullptr && feature->add_figures != nullptr)
    feature->add_figures(record, diagnosis, figures);
  return figures;
}

}  // namespace stallmap::session
