#include "attribution/judge/shares.hpp"

#include <algorithm>

#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;
using record::StepCosts;

record::TimeShare shares_of(const Breakdown& step, const record::ByResource<double>& stall) {
  record::TimeShare share{.busy = step.busy / step.whole, .stall = {}, .unseen = step.unseen / step.whole};
  for (const Resource resource : record::kCauses) share.stall[resource] = stall[resource] / step.whole;
  return share;
}

/// Taken step by step, so that a GPU that is slow only now and then counts too.
double lost_to_gpus(const Timeline& timeline) {
  const std::size_t steps = timeline.steps.front().size();
  double total = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    total += base::maximum(base::each(
                 timeline.steps,
                 [&](const auto& own) { return own[step].compute_seconds + own[step].copy_wait_seconds; })) -
             base::low_median(
                 base::each(timeline.steps, [&](const auto& own) { return own[step].compute_seconds; }));
  }
  return total / static_cast<double>(steps);
}

/// What the last rung adds is storage's only so far as prep waited for reads. The rest is the CPU that the
/// reads cost, or an all-reduce that they slowed.
void charge_reads(const Timeline& timeline, double added, record::ByResource<double>& stall) {
  double starved = 0;
  bool saturated = false;
  for (std::size_t rank = 0; rank < timeline.ranks.size(); ++rank) {
    starved += timeline.starved_seconds(rank);
    saturated = saturated || timeline.cpu_saturated(rank);
  }
  stall[Resource::storage] = std::min(added, starved);
  const double rest = added - stall[Resource::storage];
  const double data_wait = base::maximum(base::each(timeline.means, &StepCosts::data_wait_seconds));
  const bool in_all_reduce = timeline.nodes.size() > 1 && !saturated && data_wait < threshold::kMainPart * rest;
  stall[in_all_reduce ? Resource::network : Resource::cpu] += rest;
}

/// Adding a stage cannot make a step shorter, so where noise says that it did, the later and longer rung is
/// believed.
Breakdown by_rungs(const Timeline& timeline, const Ladder& ladder) {
  const std::vector<double>& compute = ladder.alone[Resource::gpu];
  const double top = timeline.step_seconds;
  Breakdown step{.whole = timeline.whole_step(), .busy = std::min(base::low_median(compute), top)};
  step.slowest_gpu = std::min(step.busy + lost_to_gpus(timeline), top);
  const double device =
      std::min(step.slowest_gpu + std::max(ladder.gpu_step - base::maximum(compute), 0.0), top);
  step.driving = device - step.slowest_gpu;
  // That rung has no copies, and a GPU may not have been slow during it.
  const double exposed = ladder.with_network_step.value_or(ladder.gpu_step) - ladder.gpu_step;
  const double with_network = std::clamp(device + exposed, device, top);
  const double with_prep =
      std::clamp(ladder.with_prep_step.value_or(base::maximum(ladder.alone[Resource::cpu])), with_network, top);

  record::ByResource<double> stall;
  stall[Resource::gpu] = step.slowest_gpu - step.busy;
  stall[Resource::network] = with_network - device;
  stall[Resource::cpu] = step.driving + (with_prep - with_network);
  charge_reads(timeline, std::max(top - with_prep, 0.0), stall);
  stall[Resource::storage] += timeline.checkpoints.per_step;
  step.share = shares_of(step, stall);
  return step;
}

/// The seconds on the path that held the steps up.
struct Path {
  double busy = 0;
  record::ByResource<double> stall;
};

Path path_through(const Timeline& timeline, const Meeting& meeting) {
  Path path;
  for (std::size_t step = 0; step < meeting.steps.size(); ++step) {
    const Meeting::Step& met = meeting.steps[step];
    const StepCosts& own = timeline.steps[met.last][step];
    if (const double wait = timeline.means[met.last].data_wait_seconds; wait > 0) {
      const DataWait seconds = data_wait_of(timeline, met.last);
      path.stall[Resource::storage] += seconds.storage / wait * own.data_wait_seconds;
      path.stall[Resource::cpu] += seconds.cpu / wait * own.data_wait_seconds;
    }
    if (timeline.job) {
      const JobStep& real = timeline.job->ranks[met.last].steps[step];
      const record::ByResource<double> delays = real.delays();
      for (const Resource cause : record::kCauses) path.stall[cause] += delays[cause];
      path.busy += std::min(real.uneven, 0.0);
    }
    path.busy += std::min(own.compute_seconds, met.typical_compute);
    path.stall[Resource::gpu] +=
        own.copy_wait_seconds + std::max(own.compute_seconds - met.typical_compute, 0.0);
    path.stall[Resource::network] += met.transfer;
  }
  return path;
}

/// The path runs through more compute than any rank has, and the excess is the bubble.
Path path_through(const Timeline& timeline, const Schedule& schedule) {
  Path path;
  double compute = 0;
  for (const Stretch& stretch : schedule.critical_path(timeline.job.value())) {
    record::ByResource<double> delays = timeline.job.value().ranks[stretch.rank].steps[stretch.step].delays();
    delays[Resource::imbalance] = 0;
    for (const Resource cause : record::kCauses) path.stall[cause] += stretch.delay_share * delays[cause];
    path.stall[Resource::network] += stretch.transfer;
    path.stall[Resource::gpu] += stretch.device;
    compute += stretch.compute;
  }
  path.busy = std::min(schedule.even_compute * static_cast<double>(schedule.steps.size()), compute);
  path.stall[Resource::gpu] = std::clamp(path.stall[Resource::gpu], 0.0, compute - path.busy);
  path.stall[Resource::imbalance] = compute - path.busy - path.stall[Resource::gpu];
  return path;
}

Breakdown by_steps(const Timeline& timeline, const Meeting& meeting) {
  const Path path =
      timeline.schedule ? path_through(timeline, *timeline.schedule) : path_through(timeline, meeting);
  Breakdown step{.whole = timeline.whole_step(), .busy = path.busy};
  record::ByResource<double> stall = path.stall;
  double seen = step.busy;
  for (const double seconds : stall.values) seen += seconds;
  const double elapsed = base::maximum(base::each(timeline.steps, [](const std::vector<StepCosts>& own) {
    return base::mean(base::each(own, &StepCosts::step_seconds)) * static_cast<double>(own.size());
  }));
  const double to_a_step = timeline.step_seconds / std::max(seen, elapsed);
  step.busy *= to_a_step;
  for (double& seconds : stall.values) seconds *= to_a_step;
  step.slowest_gpu = step.busy + stall[Resource::gpu];
  step.unseen = std::max(elapsed - seen, 0.0) * to_a_step;
  stall[Resource::storage] += timeline.checkpoints.per_step;
  if (timeline.job) timeline.job->rare.add_to(stall, step.unseen);
  step.share = shares_of(step, stall);
  step.share.of_real_job = timeline.job.has_value();
  return step;
}

}  // namespace

DataWait data_wait_of(const Timeline& timeline, std::size_t rank) {
  if (!timeline.sees_loader) return {};
  const StepCosts& mean = timeline.means[rank];
  const Loader& loader = timeline.loaders[rank];
  const double storage = std::min(mean.data_wait_seconds, timeline.starved_seconds(rank));
  const double at_work = std::max(mean.prep_seconds / loader.prep_threads, cpu_seconds(mean) / loader.cpus);
  return {.storage = storage, .cpu = std::min(mean.data_wait_seconds - storage, at_work)};
}

Breakdown breakdown_of(const Evidence& evidence, const Meeting& meeting) {
  return evidence.ladder && !evidence.timeline.job ? by_rungs(evidence.timeline, *evidence.ladder)
                                                   : by_steps(evidence.timeline, meeting);
}

}  // namespace stallmap::attribution
