#include "watch/judge/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "attribution/attribution.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"
#include "record/step_rows.hpp"
#include "watch/judge/changes.hpp"
#include "watch/judge/summary.hpp"
#include "watch/judge/thresholds.hpp"

namespace stallmap::watch {
namespace {

using Runs = std::map<std::int64_t, std::span<const StepRow>>;

/// A column that an older file lacks counts as nothing.
template <class Row>
std::vector<Row> costs_in(const record::RunRecord& record, const char* table) {
  std::vector<Row> rows = record::stored_rows<Row>(record, record::kStepsProbe, table);
  for (Row& row : rows) {
    for (const Costs::Column& column : Costs::columns()) {
      double& value = row.*column.member;
      if (std::isnan(value)) value = 0;
      if (value < -1 || value > 1e18)
        throw std::runtime_error(fmt::format("/probes/pipeline/{} has impossible {}", table, column.name));
    }
  }
  return rows;
}

Runs by_rank(const std::vector<StepRow>& rows) {
  Runs runs;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::adjacent_find(first, rows.end(), [](const StepRow& one, const StepRow& next) {
      return next.rank != one.rank || next.step != one.step + 1;
    });
    const auto end = last == rows.end() ? last : last + 1;
    if (first->step < 0 || !runs.try_emplace(first->rank, first, end).second)
      throw std::runtime_error("/probes/pipeline/steps does not have each rank's steps in order");
    first = end;
  }
  return runs;
}

}  // namespace

Selection::Selection(const record::RunRecord& record)
    : history(costs_in<WindowRow>(record, "history")),
      all_trainers(record::stored_rows<TrainerRow>(record, kJobProbe, "trainers")),
      missing(missing_ranks(record)),
      sampled(record.settings.contains("sampled")) {
  std::ranges::sort(all_trainers, {}, &TrainerRow::rank);
  changes = find_changes(history, all_trainers);
  const auto rows = costs_in<StepRow>(record, "steps");
  const Runs runs = by_rank(rows);
  if (runs.empty()) return;

  // A part may be stale, as when its sampler was killed. The others then go on without it.
  const auto typical = [&](const auto& get) { return std::llround(base::high_median(base::each(runs, get))); };
  const std::int64_t begins = std::max<std::int64_t>(
      typical([](const auto& run) { return static_cast<double>(run.second.front().step); }), kWarmUpSteps);
  const std::int64_t ends =
      typical([](const auto& run) { return static_cast<double>(run.second.back().step); });
  const std::int64_t slack = std::max<std::int64_t>((ends - begins) / 3, 2);
  first_step = begins;
  last_step = ends;
  for (const TrainerRow& trainer : all_trainers) {
    const auto run = runs.find(trainer.rank);
    if (run == runs.end() || run->second.front().step > begins + slack ||
        run->second.back().step < ends - slack) {
      if (!separate()) missing.push_back(static_cast<int>(trainer.rank));
      continue;
    }
    trainers.push_back(trainer);
    first_step = std::max(first_step, run->second.front().step);
    last_step = std::min(last_step, run->second.back().step);
  }
  std::ranges::sort(missing);
  for (const TrendRow& change : changes) {
    if (last_step - change.step >= watch_threshold::kLeastStepsSince)
      first_step = std::max(first_step, change.step);
  }

  const auto step_of = [&](const TrainerRow& trainer, std::int64_t step) -> const StepRow& {
    const std::span<const StepRow> run = runs.at(trainer.rank);
    return run[static_cast<std::size_t>(step - run.front().step)];
  };
  steps.resize(trainers.size());
  std::vector<std::int64_t> numbers;
  for (auto& own : steps)
    own.reserve(static_cast<std::size_t>(std::max<std::int64_t>(last_step - first_step + 1, 0)));
  for (std::int64_t step = first_step; step <= last_step && !trainers.empty(); ++step) {
    if (std::ranges::any_of(
            trainers, [&](const TrainerRow& trainer) { return step_of(trainer, step).compile_seconds > 0; }))
      continue;
    for (std::size_t at = 0; at < trainers.size(); ++at)
      steps[at].push_back(static_cast<const Costs&>(step_of(trainers[at], step)));
    numbers.push_back(step);
  }
  if (separate() || !usually(&Costs::exchanges)) return;
  dependencies.emplace(record, trainers, steps, numbers);
  first_step = numbers.front();
  last_step = numbers.back();
}

bool Selection::usually(double Costs::*count) const {
  return std::ranges::any_of(steps, [&](const std::vector<Costs>& own) {
    const auto with = std::ranges::count_if(own, [&](const Costs& step) { return step.*count > 0; });
    return static_cast<double>(with) > watch_threshold::kMostSteps * static_cast<double>(own.size());
  });
}

std::optional<record::Verdict> Selection::obstacle() const {
  using attribution::no_verdict;
  if (separate()) {
    return no_verdict(fmt::format("the {} training processes share no torch.distributed process group, so "
                                  "their waits for each other cannot be seen",
                                  all_trainers.size()),
                      "if they are separate jobs, watch each by itself");
  }
  if (const std::string& device = all_trainers.front().device;
      !device.empty() && device != "cpu" && device != "cuda")
    return no_verdict(fmt::format("the job computes on a device of the type {}, which cannot be timed", device),
                      "watch a job that computes on NVIDIA GPUs or on CPUs");
  const bool few_will_do = sampled || (dependencies && !dependencies->linked.empty());
  if (!steps.empty() && std::ssize(steps.front()) >= (few_will_do ? 1 : watch_threshold::kLeastSteps))
    return std::nullopt;
  const std::int64_t taken = all_trainers.front().steps;
  if (taken >= kWarmUpSteps + 2 * watch_threshold::kLeastSteps &&
      last_step - first_step + 1 >= watch_threshold::kLeastSteps)
    return no_verdict("torch.compile compiled again in nearly every step",
                      "set TORCH_LOGS=recompiles to see why");
  return no_verdict(
      fmt::format("too few steps were seen on all ranks: only {}, and the first {} are left out as warm-up",
                  std::max<std::int64_t>(std::min(taken, last_step + 1), 0), kWarmUpSteps),
      fmt::format("let the job run for at least {} steps",
                  kWarmUpSteps + std::max<std::int64_t>(watch_threshold::kLeastSteps,
                                                        attribution::threshold::kLeastSteps)));
}

}  // namespace stallmap::watch
