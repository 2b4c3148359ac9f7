#include "attribution/judge/limits.hpp"

#include <algorithm>

#include "attribution/judge/hosts.hpp"
#include "attribution/judge/job_hosts.hpp"
#include "attribution/judge/thresholds.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

struct Stall {
  Resource resource;
  double gain;   ///< the rate without it, over the rate with it
  double alone;  ///< the step time if it were the only stall, over the step time
};

/// The limiter first. Removing one of two equal stalls gains nothing, so a tie goes to the one that is worse
/// alone.
std::vector<Stall> ranked_stalls(const QueueModel& model, const Scale& scale) {
  const double step = model.step_seconds(scale);
  std::vector<Stall> stalls;
  stalls.reserve(model.causes().size());
  for (const Resource resource : model.causes()) {
    stalls.push_back({.resource = resource,
                      .gain = step / model.step_seconds(scale.without(resource)),
                      .alone = model.step_seconds(scale.only(resource)) / step});
  }
  const auto score = [](const Stall& stall) { return stall.gain + threshold::kTieWeight * stall.alone; };
  std::stable_sort(stalls.begin(), stalls.end(),
                   [&](const Stall& one, const Stall& other) { return score(one) > score(other); });
  return stalls;
}

double busy_share(const QueueModel& model, const Scale& scale) {
  return model.step_seconds(scale.only(Resource::gpu).without(Resource::gpu)) / model.step_seconds(scale);
}

/// The steps show only the part of a transfer that the backward pass did not hide. If it hid much, a faster
/// network may hide all, and a faster backward pass gains nothing. These are the two bounds.
std::array<Scale, 2> with_hidden_transfers(const Scale& change) {
  Scale best = change;
  if (change[Resource::network] < 1) best[Resource::network] = 0;
  Scale worst = change;
  if (change[Resource::gpu] < 1) worst[Resource::gpu] = 1 - record::kForwardShare * (1 - change[Resource::gpu]);
  return {best, worst};
}

}  // namespace

bool checkpoints_dominate(const QueueModel& model, const Scale& scale) {
  if (model.checkpoint == 0) return false;
  const Scale alone = scale.only(Resource::storage);
  return model.checkpoint * scale[Resource::storage] >
         threshold::kMainPart *
             (model.step_seconds(alone) - model.step_seconds(alone.without(Resource::storage)));
}

Resource limiter_of(const QueueModel& model, const Scale& scale) {
  return busy_share(model, scale) >= threshold::kHealthyBusy ? Resource::gpu
                                                             : ranked_stalls(model, scale).front().resource;
}

std::vector<record::Limit> limits_of(const Evidence& evidence, const QueueModel& model, const Scale& scale,
                                     double busy) {
  if (busy >= threshold::kHealthyBusy) return {{.limiter = Resource::gpu, .hosts = {}}};
  const double modelled_busy = busy_share(model, scale);
  std::vector<record::Limit> limits;
  for (const Stall& stall : ranked_stalls(model, scale)) {
    const bool binds_too =
        stall.alone >= threshold::kBindsTogether && stall.alone >= threshold::kAlsoGain * modelled_busy;
    if (limits.empty() || binds_too || stall.gain >= threshold::kAlsoGain) {
      limits.push_back(evidence.timeline.job
                           ? job_limit(evidence.timeline, model, stall.resource)
                           : record::Limit{stall.resource, culprits(evidence, model, scale, stall.resource)});
    }
  }
  return limits;
}

bool hides_loader(const Timeline& timeline) {
  return timeline.job && timeline.job->sampled &&
         std::ranges::any_of(timeline.job->ranks, [&](const JobRank& rank) {
           return rank.mean.for_fetch > threshold::kNotableUnseen * timeline.whole_step();
         });
}

Prediction predict(const Evidence& evidence, const FittedModel& model, const Scale& change) {
  const Timeline& timeline = evidence.timeline;
  const double step = timeline.whole_step();
  // The change, to the power `yield`, on top of `before`.
  const auto rate = [&](const Scale& before, double yield) {
    Scale after = change;
    for (const Resource resource : record::kCauses)
      after[resource] = before[resource] * std::pow(change[resource], yield);
    return timeline.job_rate(step) * model.queues.step_seconds(before) / model.queues.step_seconds(after);
  };
  // A stall that is hidden today is known less well than the one that shows, and decides how much of the gain
  // is had.
  const double doubt = threshold::kHiddenStallDoubt + std::min(model.misfit, threshold::kMostMisfit);
  Scale slower;
  Scale faster;
  for (const Resource other : {Resource::storage, Resource::cpu, Resource::network}) {
    if (change[other] != 1) continue;
    slower[other] = doubt;
    faster[other] = 1 / doubt;
  }
  // No fix but a faster GPU takes a job past G.
  const double ceiling = std::max(timeline.job_rate(median_compute(evidence) * change[Resource::gpu]),
                                  change[Resource::gpu] <= 1 ? timeline.job_rate(step) : 0);
  const double expected = std::min(rate({}, 1), ceiling);
  std::vector<double> rates{expected, rate(slower, 1), rate(faster, 1), rate({}, threshold::kLeastYield)};
  if ((timeline.job || !evidence.ladder) && timeline.overlap && timeline.ranks.size() > 1) {
    const double now = timeline.job_rate(step) * model.queues.step_seconds();
    for (const Scale& bound : with_hidden_transfers(change))
      rates.push_back(now / model.queues.step_seconds(bound));
  }
  if (timeline.job && !timeline.job->bandwidth_bound &&
      (change[Resource::storage] != 1 || change.job.workers > 0 || change.job.without_workers)) {
    // The steps do not show whether storage is short of bandwidth or slow to answer.
    for (const double doubted : {0.0, 1.0}) {
      Scale bound = change;
      bound.job.bandwidth_bound = doubted;
      rates.push_back(timeline.job_rate(step) * model.queues.step_seconds() / model.queues.step_seconds(bound));
    }
  }
  const double of_loader = std::min(change[Resource::storage] * (1 - change.cached), change[Resource::cpu]);
  const bool is_unknown = hides_loader(timeline) &&
                          (change[Resource::storage] != 1 || change[Resource::cpu] != 1 || change.cached > 0);
  if (is_unknown) {
    const double factor =
        of_loader < 1 ? of_loader : std::max(change[Resource::storage], change[Resource::cpu]);
    rates.push_back(timeline.job_rate(step) * model.queues.step_seconds() /
                    model.queues.step_seconds(change.times(Resource::loader, factor)));
  }
  const auto [low, high] = std::ranges::minmax(rates);
  const double noise = threshold::kRunToRun + threshold::kRangeStandardErrors * timeline.step_error() / step +
                       model.queues.unseen / step;
  return {.samples_per_s = is_unknown ? NAN : expected,
          .low = low / (1 + noise),
          .high = std::min(high * (1 + noise), ceiling)};
}

Scale with_faster(const Evidence& evidence, Resource resource, double factor, const Scale& scale) {
  const bool by_threads = resource == Resource::cpu && evidence.ladder && !evidence.timeline.job;
  const double kept = by_threads ? evidence.ladder->prep_blocked : 0;
  return scale.times(resource, kept + (1 - kept) / factor);
}

record::WhatIf what_if(const Evidence& evidence, const FittedModel& model, Resource resource, double factor) {
  const Scale change = with_faster(evidence, resource, factor);
  const Prediction rate = predict(evidence, model, change);
  return {.resource = resource,
          .factor = factor,
          .samples_per_s = rate.samples_per_s,
          .low = rate.low,
          .high = rate.high,
          .next_limiter = limiter_of(model.queues, change)};
}

}  // namespace stallmap::attribution
