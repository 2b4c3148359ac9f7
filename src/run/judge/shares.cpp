#include "run/judge/shares.hpp"

#include <algorithm>
#include <map>

#include "base/statistics.hpp"
#include "run/judge/rates.hpp"

namespace stallmap::run {
namespace {

using record::Resource;
using record::StepCosts;

std::vector<double> across_ranks(const RunEvidence& evidence, std::size_t step, double StepCosts::*cost) {
  return base::each(evidence.steps, [&](const std::vector<StepCosts>& own) { return own[step].*cost; });
}

/// Taken step by step in the pipeline, so that a GPU that is slow only now and then counts too.
double lost_to_gpus(const RunEvidence& evidence) {
  const std::size_t steps = evidence.steps.front().size();
  double total = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    total += base::maximum(base::each(
                 evidence.steps,
                 [&](const auto& own) { return own[step].compute_seconds + own[step].copy_wait_seconds; })) -
             base::low_median(across_ranks(evidence, step, &StepCosts::compute_seconds));
  }
  return total / static_cast<double>(steps);
}

}  // namespace

LadderTimes ladder_times(const RunEvidence& evidence) {
  const Rung& gpu = evidence.gpu.value();
  const std::vector<double> compute = base::each(gpu.ranks, &StepCosts::compute_seconds);
  const double driving = std::max(gpu.step_seconds - base::maximum(compute), 0.0);
  LadderTimes ladder;
  ladder.whole = evidence.pipeline.value().step_seconds;
  ladder.busy = std::min(base::low_median(compute), ladder.whole);
  ladder.slowest_gpu = std::min(ladder.busy + lost_to_gpus(evidence), ladder.whole);
  ladder.device = std::min(ladder.slowest_gpu + driving, ladder.whole);
  // That rung has no copies, and a GPU may not have been slow during it.
  const double exposed = evidence.gpu_network ? evidence.gpu_network->step_seconds - gpu.step_seconds : 0;
  ladder.with_network = std::clamp(ladder.device + exposed, ladder.device, ladder.whole);
  const double with_prep = evidence.gpu_network_prep
                               ? evidence.gpu_network_prep->step_seconds
                               : base::maximum(batch_seconds_alone(evidence, Resource::cpu));
  ladder.with_prep = std::clamp(with_prep, ladder.with_network, ladder.whole);
  ladder.whole = evidence.whole_step();
  return ladder;
}

record::TimeShare time_shares(const RunEvidence& evidence, const LadderTimes& ladder) {
  record::ByResource<double> stall;
  stall[Resource::gpu] = ladder.slowest_gpu - ladder.busy;
  stall[Resource::network] = ladder.with_network - ladder.device;
  stall[Resource::cpu] = (ladder.device - ladder.slowest_gpu) + (ladder.with_prep - ladder.with_network);

  // What the last rung adds is storage's only so far as prep waited for reads. The rest is the CPU that the
  // reads cost, or an all-reduce that they slowed.
  double starved = 0;
  bool saturated = false;
  for (std::size_t rank = 0; rank < evidence.ranks.size(); ++rank) {
    starved += evidence.starved_seconds(rank);
    saturated = saturated || evidence.cpu_saturated(rank);
  }
  const double added = std::max(ladder.whole - evidence.checkpoints.per_step - ladder.with_prep, 0.0);
  stall[Resource::storage] = std::min(added, starved);
  const double rest = added - stall[Resource::storage];
  stall[Resource::storage] += evidence.checkpoints.per_step;
  const double data_wait =
      base::maximum(base::each(evidence.pipeline.value().ranks, &StepCosts::data_wait_seconds));
  const bool in_all_reduce = evidence.nodes.size() > 1 && !saturated && data_wait < rest / 2;
  stall[in_all_reduce ? Resource::network : Resource::cpu] += rest;

  record::TimeShare share{ladder.busy / ladder.whole, {}};
  for (const Resource resource : record::kResources) share.stall[resource] = stall[resource] / ladder.whole;
  return share;
}

std::vector<record::Blame> blame(const RunEvidence& evidence) {
  if (evidence.ranks.size() < 2) return {};
  const std::size_t steps = evidence.steps.front().size();
  std::map<std::pair<std::string, Resource>, record::Blame> totals;
  for (std::size_t step = 0; step < steps; ++step) {
    const std::vector<double> waits = across_ranks(evidence, step, &StepCosts::reduce_wait_seconds);
    const auto last = static_cast<std::size_t>(std::min_element(waits.begin(), waits.end()) - waits.begin());
    const StepCosts& own = evidence.steps[last][step];
    const double on_gpu = own.compute_seconds + own.copy_wait_seconds -
                          base::low_median(across_ranks(evidence, step, &StepCosts::compute_seconds));
    const double others = (base::mean(waits) - waits[last]) * static_cast<double>(waits.size()) /
                          static_cast<double>(waits.size() - 1);
    // Ranks leave an all-reduce at different moments even if they came together.
    const double extra = std::min(others, own.data_wait_seconds + std::max(on_gpu, 0.0));
    if (!(extra > 0.01 * own.step_seconds)) continue;
    const bool starved =
        evidence.starved_seconds(last) > 0 &&
        own.starved_seconds / static_cast<double>(evidence.prep[last].threads) > own.data_wait_seconds / 2;
    const Resource cause = on_gpu > own.data_wait_seconds ? Resource::gpu
                           : starved                      ? Resource::storage
                                                          : Resource::cpu;
    const std::string& host = evidence.ranks[last].host;
    record::Blame& total = totals.try_emplace({host, cause}, record::Blame{host, cause}).first->second;
    ++total.steps;
    total.seconds_per_step += extra / static_cast<double>(steps);
  }
  std::vector<record::Blame> rows;
  rows.reserve(totals.size());
  for (const auto& entry : totals) rows.push_back(entry.second);
  std::stable_sort(rows.begin(), rows.end(), [](const auto& one, const auto& other) {
    return one.seconds_per_step > other.seconds_per_step;
  });
  return rows;
}

}  // namespace stallmap::run
