#include "plan/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "attribution/attribution.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "plan/judge/figures.hpp"
#include "plan/judge/thresholds.hpp"
#include "record/lead.hpp"

namespace stallmap::plan {
namespace {

using base::format_number;

std::string outlook(const PlanFigures& figures) {
  const auto rate = std::ranges::find(figures.rows, "samples_per_s", &PlanRow::quantity);
  const double cost = figures.of("cost").value;
  const double seconds = figures.of("wall_seconds").value;
  return fmt::format(
      "{}{} on {} ({} GPU-hours{}{})", std::isnan(rate->low) ? "at least " : "",
      seconds < 3600 ? base::counted(seconds / 60, "minute") : base::counted(seconds / 3600, "hour"),
      base::counted(figures.nodes, "node"), format_number(figures.of("gpu_hours").value),
      std::isnan(cost) ? "" : ", at a cost of " + format_number(cost),
      rate->basis == "extrapolated" ? "; EXTRAPOLATED" : "");
}

void add_lead(const PlanFigures& today, const PlanFigures& no_stall, const Requirement& requirement,
              record::Diagnosis& diagnosis) {
  std::vector<std::string> sentences;
  if (const Estimate needed = today.of("nodes_needed");
      !std::isnan(requirement.deadline_seconds) && std::isnan(needed.value)) {
    sentences.push_back("With today's stall, no number of nodes is expected to meet the deadline" +
                        (std::isnan(needed.low)
                             ? "."
                             : fmt::format(", though {} might if storage and the network grew with them.",
                                           format_number(needed.low))));
  }
  sentences.push_back("As things are, the job takes " + outlook(today) + ".");
  const bool reproduced = !std::isnan(no_stall.of("samples_per_s").value);
  sentences.push_back(reproduced ? "With no stall it would take " + outlook(no_stall) + "."
                                 : "The run does not reproduce your job, so what a fix would gain is unknown.");
  record::lead_with(sentences, diagnosis);
  const record::Limit limit = today.run->diagnosis.verdict.value_or(record::Verdict{}).limit;
  if (!limit.hosts.empty() && limit.limiter && is_hardware(*limit.limiter)) {
    diagnosis.next_step = fmt::format(
        "Today's stall is the fault of {}: repair or exclude that and measure again before you buy anything.",
        base::host_list(limit.hosts));
  } else if (!reproduced) {
    diagnosis.next_step = "Run the job itself under stallmap watch, and plan from those results.";
  } else {
    diagnosis.next_step = limit.limiter == record::Resource::gpu
                              ? "Check the limits and the assumptions below before you book the time."
                              : "See what each fix of the stall would gain, with stallmap whatif, and check "
                                "the assumptions below.";
  }
}

std::vector<AssumptionRow> assumptions(const MeasuredRun& run, const Requirement& requirement) {
  const record::Limit limit = run.diagnosis.verdict.value_or(record::Verdict{}).limit;
  std::vector<AssumptionRow> rows{
      {.text = fmt::format(
           "The work is {} samples x {:g} for the epochs x {:g} for the margin = {} samples. Start-up, "
           "evaluation, queueing and restarts are counted only through the margin.",
           format_number(requirement.samples), requirement.epochs, 1 + requirement.margin,
           format_number(requirement.work()))},
      {.text =
           fmt::format("Each rank has one GPU and batches of {:g} at any node count, so the global batch grows "
                       "with the nodes, and the epochs needed do not.",
                       run.setting("batch_size"))},
      {.text = fmt::format(
           "The run's limiter is {}{}. With no stall, every GPU works all the time at the median GPU's "
           "rate; stallmap whatif shows what each fix gains.",
           record::cause_in_words(name_of(limit)),
           limit.hosts.empty() ? "" : " on " + base::host_list(limit.hosts))},
      {.text = fmt::format(
           "Every epoch reads {}. The network's figure is the least that the collectives must send, averaged "
           "over a step; to hide behind the compute they need more.",
           run.ladder() != nullptr ? "from storage, with a cold cache" : "as the recorded steps did")}};
  if (run.timeline().compute_is_input)
    rows.push_back({.text = fmt::format("The GPU's step of {} was assumed, and not measured.",
                                        base::format_duration(base::Seconds(run.setting("step_seconds"))))});
  if (const auto& steady = run.diagnosis.steady_state;
      steady && requirement.epochs > 1 &&
      steady->samples_per_s > threshold::kFasterLater * run.diagnosis.end_to_end)
    rows.push_back(
        {.text = fmt::format(
             "The run's data fitted in memory. If yours does, later epochs are {:.2f} times as fast as "
             "is planned here.",
             steady->samples_per_s / run.diagnosis.end_to_end)});
  if (!run.timeline().emulated && run.ladder() != nullptr)
    rows.push_back({.text = "The measured power is that of the GPUs alone, under synthetic work. Your model "
                            "draws more or less, "
                            "and CPUs, fans and switches come on top."});
  return rows;
}

/// Their warnings and failures, and what says how far they stand for the real job.
std::vector<record::Finding> caveats(const MeasuredRuns& runs) {
  const std::set<std::string> kinds{"synthetic_data", "no_prep",        "cached_reads",
                                    "cache_unproven", "data_in_memory", "data_wrapped"};
  std::map<std::string, record::Finding> by_kind;
  for (const auto& run : runs) {
    record::Diagnosis checked = run->diagnosis;
    attribution::check_against_observed(run->record.settings, checked);
    for (const record::Finding& finding : checked.findings) {
      if (kinds.contains(finding.kind) || finding.severity != record::Severity::info)
        by_kind.try_emplace(finding.kind, finding);
    }
    if (run->record.status != record::run_status::kComplete)
      by_kind.try_emplace(
          "partial_run",
          record::Finding{.kind = "partial_run",
                          .severity = record::Severity::warn,
                          .text = fmt::format("The run in {} did not finish: its status is '{}'.", run->path,
                                              run->record.status),
                          .part = record::Part::measurement});
  }
  std::vector<record::Finding> findings;
  findings.reserve(by_kind.size());
  for (const auto& entry : by_kind) findings.push_back(entry.second);
  return findings;
}

}  // namespace

record::Diagnosis plan(const MeasuredRuns& runs, const Requirement& requirement) {
  const Scaling scaling(runs);
  const PlanFigures today(scaling, requirement, true);
  const PlanFigures no_stall(scaling, requirement, false);
  std::vector<PlanRow> rows;
  std::vector<PlanCheckRow> checks;
  for (const PlanFigures* figures : {&today, &no_stall}) {
    rows.insert(rows.end(), figures->rows.begin(), figures->rows.end());
    check_limits(*figures, requirement, checks);
  }
  checks.push_back(check_gpu_memory(*today.run, requirement));
  std::vector<MeasuredSizeRow> sizes;
  for (const auto& run : runs)
    sizes.push_back({.file = run->path,
                     .nodes = run->nodes(),
                     .samples_per_s = run->diagnosis.end_to_end,
                     .observed_samples_per_s = run->setting("observed_samples_per_s"),
                     .limiter = name_of(run->diagnosis.verdict.value_or(record::Verdict{}).limit)});
  std::ranges::stable_sort(sizes, {}, &MeasuredSizeRow::nodes);

  record::Diagnosis diagnosis;
  add_lead(today, no_stall, requirement, diagnosis);
  diagnosis.findings = caveats(runs);
  diagnosis.thresholds = threshold::all();
  diagnosis.tables = {{"plan", record::to_table(rows)},
                      {"checks", record::to_table(checks)},
                      {"assumptions", record::to_table(assumptions(*today.run, requirement))},
                      {"runs", record::to_table(sizes)}};
  return diagnosis;
}

}  // namespace stallmap::plan
