#include "run/judge/limits.hpp"

#include <algorithm>

#include "base/statistics.hpp"
#include "record/outliers.hpp"
#include "run/judge/findings.hpp"
#include "run/judge/rates.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {
namespace {

using record::Resource;
namespace threshold = run_threshold;

struct Stall {
  Resource resource;
  double gain;   ///< the rate without it, over the rate with it
  double alone;  ///< the step time if it were the only stall, over the step time
};

/// The limiter first. Removing one of two equal stalls gains nothing, so a tie goes to the one that is worse
/// alone.
std::vector<Stall> ranked_stalls(const attribution::QueueModel& model, const attribution::Scale& scale) {
  const double step = model.step_seconds(scale);
  std::vector<Stall> stalls;
  stalls.reserve(record::kResources.size());
  for (const Resource resource : record::kResources) {
    stalls.push_back({resource, step / model.step_seconds(scale.without(resource)),
                      model.step_seconds(scale.only(resource)) / step});
  }
  const auto score = [](const Stall& stall) { return stall.gain + 0.05 * stall.alone; };
  std::stable_sort(stalls.begin(), stalls.end(),
                   [&](const Stall& one, const Stall& other) { return score(one) > score(other); });
  return stalls;
}

double busy_share(const attribution::QueueModel& model, const attribution::Scale& scale) {
  return model.step_seconds(scale.only(Resource::gpu).without(Resource::gpu)) / model.step_seconds(scale);
}

double attribution::Service::*station(Resource resource) {
  return resource == Resource::storage ? &attribution::Service::fetch
         : resource == Resource::cpu   ? &attribution::Service::cpu
                                       : &attribution::Service::compute;
}

/// A rank's cost in each step, for a batch of the mean size.
std::vector<double> costs_of(const RunEvidence& evidence, const attribution::QueueModel& model,
                             Resource resource, std::size_t rank) {
  if (resource == Resource::gpu)
    return base::each(model.ranks[rank],
                      [](const attribution::Service& step) { return step.compute + step.copy; });
  const double to_mean_size =
      evidence.batch_size * evidence.sample_bytes / evidence.pipeline.value().ranks[rank].batch_bytes;
  return base::each(model.ranks[rank],
                    [&](const attribution::Service& step) { return step.*station(resource) * to_mean_size; });
}

record::HostCosts host_costs(const RunEvidence& evidence, const attribution::QueueModel& model,
                             Resource resource) {
  std::vector<double> means;
  for (std::size_t rank = 0; rank < model.ranks.size(); ++rank)
    means.push_back(base::mean(costs_of(evidence, model, resource, rank)));
  return {evidence.ranks, means};
}

/// The slow hosts, if making them like their peers would speed the job up once its other stalls were gone.
std::vector<std::string> culprits(const RunEvidence& evidence, const attribution::QueueModel& model,
                                  const attribution::Scale& scale, Resource resource) {
  if (resource == Resource::storage && checkpoints_dominate(model, scale))
    return evidence.checkpoints.slow_hosts;
  std::vector<std::string> hosts = slow_hosts(evidence, model, resource);
  if (resource == Resource::gpu && hosts.empty()) {
    // No host stands out, yet GPUs wait for slower ones or for copies: name all that have such a GPU.
    const double median = base::low_median(batch_seconds_alone(evidence, resource));
    const record::HostCosts costs = host_costs(evidence, model, resource);
    hosts = costs.above(threshold::kSlowGpu * median / costs.typical);
    return hosts.empty() ? costs.above(0) : hosts;
  }
  if (hosts.empty() || resource == Resource::gpu || resource == Resource::network) return hosts;
  const record::HostCosts costs = host_costs(evidence, model, resource);
  attribution::QueueModel mended = model;
  for (std::size_t rank = 0; rank < mended.ranks.size(); ++rank) {
    const std::string& host = evidence.ranks[rank].host;
    if (!std::binary_search(hosts.begin(), hosts.end(), host)) continue;
    mended.ranks.rescale(rank, resource, 1 / costs.ratio(host));
  }
  const attribution::Scale alone = scale.only(resource);
  if (model.step_seconds(alone) < threshold::kHostGain * mended.step_seconds(alone)) hosts.clear();
  return hosts;
}

}  // namespace

std::vector<std::string> slow_hosts(const RunEvidence& evidence, const attribution::QueueModel& model,
                                    Resource resource) {
  if (resource == Resource::network) {
    std::vector<std::string> hosts;
    for (const record::Finding& link : slow_links(evidence)) hosts.push_back(link.hosts.front());
    return hosts;
  }
  const record::HostCosts in_pipeline = host_costs(evidence, model, resource);
  const record::HostCosts alone(evidence.ranks, batch_seconds_alone(evidence, resource));
  const record::HostCosts prep_wall(
      evidence.ranks, base::each(evidence.pipeline.value().ranks, [&](const record::StepSummaryRow& mean) {
        const auto threads = static_cast<double>(evidence.prep[static_cast<std::size_t>(mean.rank)].threads);
        const double at_once =
            std::min(threads, std::ceil(evidence.ranks[static_cast<std::size_t>(mean.rank)].cpu_allowance));
        return std::max(mean.prep_seconds / at_once,
                        cpu_seconds(mean) / evidence.ranks[static_cast<std::size_t>(mean.rank)].cpu_allowance) /
               mean.batch_bytes;
      }));
  const double slow = slow_ratio(resource);
  std::vector<std::string> hosts;
  for (std::size_t rank = 0; rank < model.ranks.size(); ++rank) {
    const std::string& host = evidence.ranks[rank].host;
    const std::vector<double> costs = costs_of(evidence, model, resource, rank);
    const double mean = base::mean(costs);
    // Two probes that agree need no more proof. One that stands alone must be well beyond its own noise.
    const bool in_both = alone.ratio(host) > slow && mean > std::sqrt(slow) * in_pipeline.typical;
    const bool beyond_noise =
        resource != Resource::storage ||
        evidence.starved_seconds(rank) > threshold::kStarved * evidence.pipeline.value().step_seconds;
    const bool clear =
        beyond_noise && costs.size() >= 8 && mean > slow * in_pipeline.typical &&
        (mean - in_pipeline.typical > threshold::kHostStandardErrors * base::standard_error(costs) ||
         (resource == Resource::storage && mean > threshold::kPausingHost * in_pipeline.typical));
    // A stage that takes next to no time is all noise.
    const record::StepCosts& own = evidence.pipeline.value().ranks[rank];
    const double stage = resource == Resource::cpu
                             ? (own.prep_cpu_seconds + own.fetch_cpu_seconds) / evidence.cpu_capacity(rank)
                             : mean;
    const bool material = stage > threshold::kMaterial * own.compute_seconds;
    // Ranks that share cores get unequal parts of them in a short probe, so prep must be slow in the pipeline
    // too.
    const bool confirmed = resource != Resource::cpu || prep_wall.ratio(host) > std::sqrt(slow);
    if ((in_both || clear) && confirmed && material && in_pipeline.by_host.size() > 1) hosts.push_back(host);
  }
  std::sort(hosts.begin(), hosts.end());
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  return hosts;
}

bool checkpoints_dominate(const attribution::QueueModel& model, const attribution::Scale& scale) {
  if (model.checkpoint == 0) return false;
  const attribution::Scale alone = scale.only(Resource::storage);
  return 2 * model.checkpoint * scale[Resource::storage] >
         model.step_seconds(alone) - model.step_seconds(alone.without(Resource::storage));
}

Resource limiter_of(const attribution::QueueModel& model, const attribution::Scale& scale) {
  return busy_share(model, scale) >= threshold::kHealthyBusy ? Resource::gpu
                                                             : ranked_stalls(model, scale).front().resource;
}

std::vector<record::Limit> limits_of(const RunEvidence& evidence, const attribution::QueueModel& model,
                                     const attribution::Scale& scale, double busy) {
  if (busy >= threshold::kHealthyBusy) return {{Resource::gpu, {}}};
  const double modelled_busy = busy_share(model, scale);
  std::vector<record::Limit> limits;
  for (const Stall& stall : ranked_stalls(model, scale)) {
    const bool binds_too =
        stall.alone >= threshold::kBindsTogether && stall.alone >= threshold::kAlsoGain * modelled_busy;
    if (limits.empty() || binds_too || stall.gain >= threshold::kAlsoGain) {
      limits.push_back({stall.resource, culprits(evidence, model, scale, stall.resource)});
    }
  }
  return limits;
}

Prediction predict(const RunEvidence& evidence, const FittedModel& model, const attribution::Scale& change) {
  const double step = evidence.whole_step();
  // The change, to the power `yield`, on top of `before`.
  const auto rate = [&](const attribution::Scale& before, double yield) {
    attribution::Scale after = change;
    for (const Resource resource : record::kResources)
      after[resource] = before[resource] * std::pow(change[resource], yield);
    return evidence.job_rate(step) * model.queues.step_seconds(before) / model.queues.step_seconds(after);
  };
  // A stall that is hidden today is known less well than the one that shows, and decides how much of the gain
  // is had.
  const double doubt = 1.05 + std::min(model.misfit, 0.25);
  attribution::Scale slower;
  attribution::Scale faster;
  for (const Resource other : {Resource::storage, Resource::cpu, Resource::network}) {
    if (change[other] != 1) continue;
    slower[other] = doubt;
    faster[other] = 1 / doubt;
  }
  const double expected = rate({}, 1);
  const auto [low, high] = std::minmax({expected, rate(slower, 1), rate(faster, 1), rate({}, 0.92)});
  const double noise = 0.025 + 1.3 * evidence.step_error() / step;
  const double ceiling =
      evidence.job_rate(base::low_median(batch_seconds_alone(evidence, Resource::gpu)) * change[Resource::gpu]);
  return {expected, low / (1 + noise), std::min(high * (1 + noise), std::max(ceiling, expected))};
}

record::WhatIf what_if(const RunEvidence& evidence, const FittedModel& model, Resource resource,
                       double factor) {
  const attribution::Scale change = attribution::Scale().times(resource, 1 / factor);
  const Prediction rate = predict(evidence, model, change);
  return {resource, factor, rate.samples_per_s, rate.low, rate.high, limiter_of(model.queues, change)};
}

}  // namespace stallmap::run
