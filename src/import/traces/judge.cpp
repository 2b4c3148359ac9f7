#include <fmt/format.h>

#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "import/rank_files.hpp"
#include "import/traces/thresholds.hpp"
#include "import/traces/traces.hpp"
#include "output/layout.hpp"
#include "record/step_rows.hpp"
#include "watch/watch.hpp"

namespace stallmap::import {
namespace {

using record::Severity;
using watch::StepRow;

std::vector<BreakdownRow> breakdown_of(const std::vector<StepRow>& steps, const record::RunRecord& record) {
  std::map<std::int64_t, std::vector<StepRow>> ranks;
  std::map<std::int64_t, std::vector<StepRow>> by_step;
  for (const StepRow& step : steps) {
    ranks[step.rank].push_back(step);
    by_step[step.step].push_back(step);
  }
  std::map<std::int64_t, BreakdownRow> rows;
  for (const auto& [rank, own] : ranks) {
    watch::Costs mean;
    for (const StepRow& step : own) mean.add(step, 1 / static_cast<double>(own.size()));
    rows[rank] = {.rank = rank,
                  .host = record.ranks.text_at("host", static_cast<std::size_t>(rank)),
                  .step_seconds = mean.step_seconds,
                  .compute_seconds = mean.compute_seconds,
                  .exposed_communication_seconds = mean.reduce_wait_seconds,
                  .loader_seconds = mean.data_wait_seconds,
                  .launch_seconds = mean.launch_seconds,
                  .copy_seconds = mean.copy_wait_seconds,
                  .other_seconds =
                      mean.host_seconds - mean.launch_seconds + mean.unseen_seconds + mean.checkpoint_seconds};
  }
  for (const auto& [number, all] : by_step) {
    if (all.size() > 1) ++rows[std::ranges::min(all, {}, &StepRow::reduce_wait_seconds).rank].steps_last;
  }
  std::vector<BreakdownRow> list;
  list.reserve(rows.size());
  for (const auto& entry : rows) list.push_back(entry.second);
  return list;
}

/// The rank that waits least came last, if all ranks were traced and they meet all together.
void add_late_rank(const std::vector<BreakdownRow>& ranks, double steps, record::Diagnosis& diagnosis) {
  const BreakdownRow& late = *std::ranges::max_element(ranks, {}, &BreakdownRow::steps_last);
  const double wait = base::high_median(base::each(ranks, &BreakdownRow::exposed_communication_seconds)) -
                      late.exposed_communication_seconds;
  if (2 * static_cast<double>(late.steps_last) <= steps ||
      wait < trace_threshold::kLateRank * late.step_seconds)
    return;
  // It is no culprit: what made it late is the verdict's to say.
  diagnosis.findings.push_back(
      {.kind = "late_rank",
       .text = fmt::format("Rank {}{} came last in {} of {}, and the others waited {} a step for it.",
                           late.rank, late.host.empty() ? "" : " on " + late.host, late.steps_last,
                           base::counted(steps, "step"), base::format_duration(base::Seconds(wait))),
       .figures = {{"rank", static_cast<double>(late.rank)}, {"wait_seconds", wait}}});
}

void add_limits(const record::RunRecord& record, const std::vector<TraceRow>& traces, std::size_t steps,
                std::vector<record::Finding>& findings) {
  if (traces.size() < record.ranks.rows()) {
    findings.push_back(
        {.kind = "missing_ranks",
         .severity = Severity::warn,
         .text = fmt::format(
             "The traces are of {} of {} ranks. Rates are of those alone, the late rank may be another, "
             "and their communication holds any wait for it.",
             traces.size(), record.ranks.rows()),
         .figures = {{"ranks", static_cast<double>(record.ranks.rows() - traces.size())}}});
  }
  const std::string& source = traces.front().steps_from;
  findings.push_back(
      {.kind = "few_steps",
       .text =
           source == "none"
               ? "The trace marks no steps, so all of it counts as one; call the profiler's step() after each."
               : fmt::format(
                     "{} cannot show checkpoints, an epoch's start or a fault that comes and goes{}. The "
                     "profiler also slows the host, so launches cost less without it.",
                     base::counted(steps, "traced step"), steps < 3 ? ", nor which rank is slow" : ""),
       .figures = {{"steps", static_cast<double>(steps)}}});
  if (source == "optimizer")
    findings.back().text +=
        " Each step is taken to end with the optimizer. If two of one class take turns, as in a GAN, that "
        "doubles the rate; call the profiler's step().";
  const std::string from = record::text_of(record.settings, "batch_size_from");
  if (from == "option") return;
  findings.push_back(
      {.kind = "assumed_values",
       .severity = from == "none" ? Severity::warn : Severity::info,
       .text = from == "none"
                   ? "The traces do not show the size of a batch, so a rank's step counts as one "
                     "sample; give --batch-size."
                   : fmt::format("A rank's step is taken to have {}, from its first layer's input; "
                                 "--batch-size corrects that.",
                                 base::counted(record::number_of(record.settings, "batch_size"), "sample")),
       .part = record::Part::settings});
}

}  // namespace

record::Diagnosis diagnose_traces(const record::RunRecord& record) {
  record::Diagnosis diagnosis = watch::feature().judge(record);
  diagnosis.thresholds.merge(trace_threshold::all());
  const auto traces = record::stored_rows<TraceRow>(record, kImportedProbe, "traces");
  const auto steps = record::stored_rows<StepRow>(record, record::kStepsProbe, "steps");
  if (traces.empty() || steps.empty()) throw std::runtime_error("it has no traced steps");
  const std::vector<BreakdownRow> ranks = breakdown_of(steps, record);
  diagnosis.tables["breakdown"] = record::to_table(ranks);
  diagnosis.tables["traces"] = record::to_table(traces);
  auto judged = record::rows_of<watch::JudgedRow>(diagnosis, "judged");
  for (watch::JudgedRow& row : judged) {
    row.first_step += traces.front().first_step - watch::kWarmUpSteps;
    row.last_step += traces.front().first_step - watch::kWarmUpSteps;
  }
  diagnosis.tables["judged"] = record::to_table(judged);
  // The loader's own times were not seen.
  for (const record::Resource stage : {record::Resource::storage, record::Resource::cpu})
    diagnosis.alone[stage] = {};

  const std::size_t count = steps.size() / ranks.size();
  const double launches = base::mean(
      base::each(ranks, [](const BreakdownRow& row) { return row.launch_seconds / row.step_seconds; }));
  if (launches >= trace_threshold::kLaunchBound) {
    diagnosis.findings.push_back(
        {.kind = "launch_bound",
         .text =
             fmt::format("The GPU is idle for {} of a step while the host runs operators and launches kernels.",
                         base::format_percent(launches)),
         .part = record::Part::settings,
         .figures = {{"step_fraction", launches}}});
  }
  const bool has_messages = std::ranges::any_of(
      record::stored_rows<watch::CallRow>(record, watch::kJobProbe, "collectives"),
      [](const watch::CallRow& call) { return call.operation == "send" || call.operation == "recv"; });
  if (traces.size() == record.ranks.rows() && !has_messages)
    add_late_rank(ranks, static_cast<double>(count), diagnosis);
  add_limits(record, traces, count, diagnosis.findings);
  add_file_problems(record, diagnosis.findings);
  return diagnosis;
}

std::string traces_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  constexpr std::size_t kShownRanks = 8;
  auto ranks = record::rows_of<BreakdownRow>(diagnosis, "breakdown");
  const std::size_t count = ranks.size();
  if (count > kShownRanks) {
    std::ranges::stable_sort(ranks, {}, &BreakdownRow::exposed_communication_seconds);
    ranks.resize(kShownRanks);
  }
  std::vector<std::vector<std::string>> rows{
      {"ms a step", "step", "compute", "exposed communication", "loader", "launches", "copies", "other"}};
  for (const BreakdownRow& row : ranks) {
    rows.push_back({fmt::format("rank {}", row.rank)});
    for (const double seconds : {row.step_seconds, row.compute_seconds, row.exposed_communication_seconds,
                                 row.loader_seconds, row.launch_seconds, row.copy_seconds, row.other_seconds})
      rows.back().push_back(fmt::format("{:.1f}", 1000 * seconds));
  }
  return watch::feature().printer.text(record, diagnosis) + "\n" + output::columns(rows, "<>>>>>>>") +
         (count > kShownRanks ? fmt::format("Those are the {} of {} ranks that wait least for the others.\n",
                                            kShownRanks, count)
                              : "");
}

}  // namespace stallmap::import
