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

/// The seconds on the path that leads to where a rank is.
struct Path {
  double busy = 0;
  record::ByResource<double> stall;
};

/// Each rank's path at the end. Whoever leaves a meeting does so on the path of the rank that came last.
std::vector<Path> critical_paths(const Timeline& timeline, const std::vector<Meeting>& meetings) {
  std::vector<Path> paths(timeline.ranks.size());
  std::vector<DataWait> parts(paths.size());
  for (std::size_t rank = 0; rank < paths.size(); ++rank) {
    const DataWait seconds = data_wait_of(timeline, rank);
    if (const double wait = timeline.means[rank].data_wait_seconds; wait > 0)
      parts[rank] = {.storage = seconds.storage / wait, .cpu = seconds.cpu / wait};
  }
  for (std::size_t step = 0; step < timeline.steps.front().size(); ++step) {
    for (std::size_t rank = 0; rank < paths.size(); ++rank) {
      const StepCosts& own = timeline.steps[rank][step];
      paths[rank].stall[Resource::storage] += parts[rank].storage * own.data_wait_seconds;
      paths[rank].stall[Resource::cpu] += parts[rank].cpu * own.data_wait_seconds;
      paths[rank].stall[Resource::gpu] += own.copy_wait_seconds;
      if (!timeline.job) continue;
      const JobStep& real = timeline.job->ranks[rank].steps[step];
      const record::ByResource<double> delays = real.delays();
      for (const Resource cause : record::kCauses) paths[rank].stall[cause] += delays[cause];
      paths[rank].busy += std::min(real.uneven, 0.0);
    }
    for (const Meeting& meeting : meetings) {
      const Meeting::Step& met = meeting.steps[step];
      const double compute = meeting.arrival(step, met.last).compute_seconds;
      Path path = paths[meeting.ranks[met.last]];
      path.busy += std::min(compute, met.typical_compute);
      path.stall[Resource::gpu] += std::max(compute - met.typical_compute, 0.0);
      path.stall[Resource::network] += met.transfer;
      for (const std::size_t rank : meeting.ranks) paths[rank] = path;
    }
  }
  return paths;
}

Breakdown by_steps(const Timeline& timeline, const std::vector<Meeting>& meetings) {
  const std::vector<Path> paths = critical_paths(timeline, meetings);
  Breakdown step{.whole = timeline.whole_step(), .busy = base::mean(base::each(paths, &Path::busy))};
  record::ByResource<double> stall;
  double seen = step.busy;
  for (const Resource resource : record::kCauses) {
    stall[resource] = base::mean(base::each(paths, [&](const Path& path) { return path.stall[resource]; }));
    seen += stall[resource];
  }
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

Breakdown breakdown_of(const Evidence& evidence, const std::vector<Meeting>& meetings) {
  return evidence.ladder && !evidence.timeline.job ? by_rungs(evidence.timeline, *evidence.ladder)
                                                   : by_steps(evidence.timeline, meetings);
}

}  // namespace stallmap::attribution
