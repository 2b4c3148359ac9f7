#include "attribution/schedule/stages.hpp"

#include <algorithm>
#include <numeric>

#include "attribution/judge/thresholds.hpp"
#include "attribution/uneven_work.hpp"
#include "base/statistics.hpp"
#include "record/outliers.hpp"

namespace stallmap::attribution {
namespace {

using Places = std::vector<std::size_t>;

/// A rank of the first stage sends before it has received. Any other follows the rank that it first hears from.
/// Returns the ranks of each pipeline.
std::vector<Places> find_stages(const std::vector<RankStep>& ranks, Schedule& schedule) {
  Places feeder(ranks.size());
  std::iota(feeder.begin(), feeder.end(), 0);
  for (std::size_t place = 0; place < ranks.size(); ++place) {
    double first = HUGE_VAL;
    for (const ExchangeRow& row : ranks[place].exchanges) {
      const double at = row.operation == "send"                       ? row.posted_at
                        : row.operation == "recv" && row.is_awaited() ? row.wait_until
                                                                      : HUGE_VAL;
      if (!(at < first)) continue;
      first = at;
      const auto peer = std::ranges::lower_bound(ranks, row.peer, {}, &RankStep::rank);
      const bool is_fed = row.operation == "recv" && peer != ranks.end() && peer->rank == row.peer;
      feeder[place] = is_fed ? static_cast<std::size_t>(peer - ranks.begin()) : place;
    }
  }
  std::map<std::size_t, Places> pipelines;
  for (std::size_t place = 0; place < ranks.size(); ++place) {
    std::size_t head = place;
    std::size_t stage = 0;
    for (; feeder[head] != head && stage < ranks.size(); head = feeder[head]) ++stage;
    if (stage == ranks.size()) stage = 0;
    schedule.stage_of.push_back(stage);
    schedule.stages.resize(std::max(schedule.stages.size(), stage + 1));
    schedule.stages[stage].ranks.push_back(place);
    pipelines[head].push_back(place);
  }
  std::vector<Places> all;
  all.reserve(pipelines.size());
  for (const auto& entry : pipelines) all.push_back(entry.second);
  return all;
}

std::size_t tensor_ranks_in(const RankStep& step, const Groups& groups) {
  const auto row = std::ranges::find(step.exchanges, 1, &ExchangeRow::in_forward);
  return row == step.exchanges.end() ? 1 : groups.find(row->group, row->rank)->size();
}

/// What a stage's ranks have beyond their typical one.
ByRankAndStep beyond_stage(const Schedule& schedule, ByRankAndStep computes) {
  for (const Schedule::Stage& stage : schedule.stages) {
    for (std::size_t step = 0; step < computes.front().size(); ++step) {
      const double typical =
          record::typical_of(record::Measure::cost,
                             base::each(stage.ranks, [&](std::size_t rank) { return computes[rank][step]; }));
      for (const std::size_t rank : stage.ranks) computes[rank][step] -= typical;
    }
  }
  return computes;
}

/// Packed sequences have one shape and unequal work. That shows in all stages of a pipeline at once, where a
/// slow device shows in one. Returns whether some pipeline is slower as a whole in nearly every step, which is
/// left in.
bool take_out_shared_work(const Schedule& schedule, const std::vector<Places>& pipelines,
                          ByRankAndStep& computes) {
  const ByRankAndStep excess = beyond_stage(schedule, computes);
  const std::size_t steps = computes.front().size();
  std::vector<double> mean(steps);
  bool steady = false;
  for (const Places& pipeline : pipelines) {
    if (pipeline.size() < 2) continue;
    std::vector<double> shared;
    for (std::size_t step = 0; step < steps; ++step) {
      const auto own = base::each(pipeline, [&](std::size_t rank) { return excess[rank][step]; });
      shared.push_back(std::clamp(0.0, base::low_median(own), base::high_median(own)));
    }
    const bool is_slower = base::percentile(shared, 1 - threshold::kSteadySteps) >
                           threshold::kHostExcess * base::mean(computes[pipeline.front()]);
    steady = steady || is_slower;
    for (std::size_t step = 0; step < steps && !is_slower; ++step) {
      for (const std::size_t rank : pipeline) computes[rank][step] -= shared[step];
      mean[step] += shared[step] / static_cast<double>(pipelines.size());
    }
  }
  for (std::vector<double>& own : computes) std::ranges::transform(own, mean, own.begin(), std::plus());
  return steady;
}

/// The compute from each call that a rank makes to its next, which is where like ranks are alike.
std::vector<std::vector<double>> pieces_of(const ScheduledStep& step, std::size_t ranks) {
  std::vector<std::vector<double>> pieces(ranks, std::vector<double>(1));
  for (const Act& act : step.acts) {
    pieces[act.rank].back() += act.compute;
    if (act.gives != Act::kNone) pieces[act.rank].push_back(0);
  }
  return pieces;
}

/// `even` is by step, and the others are what each rank's stage and device add to that.
void divide_acts(const std::vector<double>& even, const ByRankAndStep& stage, const ByRankAndStep& device,
                 Schedule& schedule) {
  const auto total = [](const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
  };
  std::map<std::pair<std::size_t, std::size_t>, std::vector<double>> usual;  // by stage, and number of pieces
  for (const ScheduledStep& step : schedule.steps) {
    const auto pieces = pieces_of(step, stage.size());
    for (std::size_t rank = 0; rank < pieces.size(); ++rank) {
      std::vector<double>& sums =
          usual.try_emplace({schedule.stage_of[rank], pieces[rank].size()}, pieces[rank].size()).first->second;
      std::ranges::transform(sums, pieces[rank], sums.begin(), std::plus());
    }
  }
  for (auto& [kind, shares] : usual) {
    for (const double whole = total(shares); double& share : shares) share = whole > 0 ? share / whole : 0;
  }
  for (std::size_t step = 0; step < even.size(); ++step) {
    const auto pieces = pieces_of(schedule.steps[step], stage.size());
    const std::vector<double> totals = base::each(pieces, total);
    Places piece(pieces.size());
    for (Act& act : schedule.steps[step].acts) {
      const std::size_t rank = act.rank;
      const double whole = pieces[rank][piece[rank]];
      const double share = whole > 0 ? usual.at({schedule.stage_of[rank], pieces[rank].size()})[piece[rank]] *
                                           act.compute / whole
                                     : 0;
      act.even = static_cast<float>(share * even[step]);
      act.stage = static_cast<float>(share * stage[rank][step]);
      act.device = static_cast<float>(totals[rank] > 0 ? device[rank][step] * act.compute / totals[rank] : 0);
      if (act.gives != Act::kNone) ++piece[rank];
    }
  }
}

Schedule with_usual_transfers(Schedule schedule) {
  std::map<std::uint32_t, std::vector<double>> kinds;
  for (const ScheduledStep& step : schedule.steps) {
    for (const Act& act : step.acts) {
      if (act.transfer > 0) kinds[act.kind].push_back(act.transfer);
    }
  }
  for (auto& [kind, transfers] : kinds) transfers = {base::low_median(transfers)};
  for (ScheduledStep& step : schedule.steps) {
    for (Act& act : step.acts)
      act.transfer = act.transfer > 0 ? static_cast<float>(kinds[act.kind].front()) : 0;
  }
  return schedule;
}

void add_losses(double mean_compute, Schedule& schedule) {
  const std::vector<double> ones(schedule.stage_of.size(), 1);
  const auto step = [&](double stages, double batches) {
    return schedule.replay({.stages = stages, .batches = batches, .devices = 0, .network = 0, .compute = ones});
  };
  schedule.losses = {.bubble = std::max(step(0, 0) - schedule.even_compute, 0.0),
                     .stages = std::max(step(1, 0) - step(0, 0), 0.0),
                     .batches = std::max(step(1, 1) - step(1, 0), 0.0)};
  const std::vector<double> spread(ones.size(), mean_compute / schedule.even_compute);
  schedule.slowdown =
      schedule.replay({.compute = ones}) /
      with_usual_transfers(schedule).replay({.stages = 0, .batches = 0, .devices = 0, .compute = spread});
}

}  // namespace

void add_schedule(std::vector<ScheduledStep> steps, const std::vector<RankStep>& sample, const Groups& groups,
                  const ByRankAndStep& sizes, Timeline& timeline) {
  RealJob& job = timeline.job.value();
  Schedule schedule{.steps = std::move(steps), .stage_of = {}, .stages = {}};
  const std::vector<Places> pipelines = find_stages(sample, schedule);
  schedule.tensor_ranks = tensor_ranks_in(sample.front(), groups);

  ByRankAndStep computes;
  for (const auto& own : timeline.steps)
    computes.push_back(base::each(own, &record::StepCosts::compute_seconds));
  const double mean_compute = base::mean(base::each(computes, [](const auto& own) { return base::mean(own); }));
  for (const Schedule::Stage& stage : schedule.stages) even_out(stage.ranks, sizes, computes);
  const bool slow_as_a_whole = take_out_shared_work(schedule, pipelines, computes);
  job.knows_shapes = job.knows_shapes || (schedule.stages.size() > 1 && !slow_as_a_whole);

  const ByRankAndStep device = beyond_stage(schedule, computes);
  ByRankAndStep by_stage = computes;
  std::vector<double> even(schedule.steps.size());
  for (std::size_t step = 0; step < even.size(); ++step) {
    for (std::size_t rank = 0; rank < computes.size(); ++rank) {
      const double typical = by_stage[rank][step] -= device[rank][step];
      Schedule::Stage& stage = schedule.stages[schedule.stage_of[rank]];
      stage.compute += typical / static_cast<double>(even.size() * stage.ranks.size());
      even[step] += typical / static_cast<double>(computes.size());
    }
    for (std::size_t rank = 0; rank < computes.size(); ++rank) {
      const double own =
          by_stage[rank][step] > 0 ? even[step] * computes[rank][step] / by_stage[rank][step] : even[step];
      job.ranks[rank].steps[step].uneven = std::exchange(timeline.steps[rank][step].compute_seconds, own) - own;
      by_stage[rank][step] -= even[step];
    }
  }
  schedule.even_compute = base::mean(even);
  divide_acts(even, by_stage, device, schedule);
  add_losses(mean_compute, schedule);
  timeline.schedule = std::make_shared<const Schedule>(std::move(schedule));
}

}  // namespace stallmap::attribution
