#include "attribution/judge/model_fit.hpp"

#include <algorithm>

#include "attribution/judge/job_thinning.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

/// The CPUs that a rank's main thread uses just by waiting.
double polling_cpus(const Evidence& evidence, std::size_t rank) {
  if (!evidence.ladder || !evidence.ladder->polls_for_batches) return 0;
  const record::StepCosts& idle = evidence.ladder->gpu_means[rank];
  const record::StepCosts& busy = evidence.timeline.means[rank];
  return std::min(idle.main_cpu_seconds / idle.step_seconds, busy.main_cpu_seconds / busy.step_seconds);
}

/// The storage's time for a byte; none if the reads' own times in the steps are the better figure.
std::optional<double> seconds_per_byte(const Evidence& evidence, std::size_t rank) {
  const Timeline& timeline = evidence.timeline;
  // A read's own time is the storage's only where the readers were not waiting for a CPU.
  if (!evidence.ladder) return timeline.cpu_saturated(rank) ? std::optional(0.0) : std::nullopt;
  const record::StepCosts& mean = timeline.means[rank];
  const double alone = evidence.ladder->read_seconds_per_byte[rank];
  const bool slower_than_alone =
      timeline.starved_seconds(rank) > threshold::kStarved * mean.step_seconds &&
      mean.fetch_seconds / timeline.loaders[rank].read_threads > alone * mean.batch_bytes;
  return slower_than_alone ? std::nullopt : std::optional(alone);
}

std::vector<Service> services_of(const Evidence& evidence, std::size_t rank) {
  const Timeline& timeline = evidence.timeline;
  const record::StepCosts& mean = timeline.means[rank];
  const Loader& loader = timeline.loaders[rank];
  const std::optional<double> per_byte = seconds_per_byte(evidence, rank);
  // The mean decides which of the two limits a rank's prep. Taking the larger in every step would add up their
  // noise.
  const bool short_of_cores = cpu_seconds(mean) / loader.cpus > mean.prep_seconds / loader.prep_threads;
  const double polling_share = std::min(polling_cpus(evidence, rank) / loader.cpus, threshold::kMostPolling);
  std::vector<Service> services;
  services.reserve(timeline.steps[rank].size());
  for (const record::StepCosts& step : timeline.steps[rank]) {
    Service& service =
        services.emplace_back(Service{.copy = step.copy_wait_seconds, .compute = step.compute_seconds});
    if (!timeline.sees_loader) continue;
    service.fetch = per_byte ? *per_byte * step.batch_bytes : step.fetch_seconds / loader.read_threads;
    service.cpu = short_of_cores ? cpu_seconds(step) / loader.cpus : step.prep_seconds / loader.prep_threads;
    service.read_share = short_of_cores ? mean.fetch_cpu_seconds / cpu_seconds(mean) : 0;
    service.polling_share = short_of_cores ? polling_share : 0;
  }
  return services;
}

Services services_of(const Evidence& evidence) {
  std::vector<std::vector<Service>> ranks(evidence.timeline.ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) ranks[rank] = services_of(evidence, rank);
  return Services(ranks);
}

/// The factor, from `low` to `high`, at which an increasing function reaches `target`.
template <class Function>
double solve(const Function& function, double target, double low, double high) {
  for (int round = 0; round < 16; ++round) {
    const double middle = (low + high) / 2;
    (function(middle) > target ? high : low) = middle;
  }
  return (low + high) / 2;
}

void rescale(QueueModel& model, Resource resource, double factor) {
  for (std::size_t rank = 0; rank < model.ranks.size(); ++rank) model.ranks.rescale(rank, resource, factor);
}

/// Fits the all-reduce to the rung that has no data.
void fit_network(QueueModel& model, const Ladder& ladder, double target) {
  model.reduce = base::maximum(ladder.alone[Resource::network]);
  model.exposed_share = ladder.exposed_share;
  model.starts_with_step = ladder.starts_with_step;
  const Scale no_data = Scale().without(Resource::storage).without(Resource::cpu);
  const auto step = [&](double factor) { return model.step_seconds(no_data.times(Resource::network, factor)); };
  // A short all-reduce costs more in a step than back to back, since its threads have gone to sleep.
  const double most =
      std::max(threshold::kNetworkFit, (target - step(0)) * static_cast<double>(model.buckets) / model.reduce);
  model.reduce *= solve(step, target, 1 / threshold::kNetworkFit, most);
}

/// Fits the stage that binds to the steps. `read_stall` is the share of a step that waited for reads.
void fit_loader(QueueModel& model, double target, double read_stall) {
  const double with_storage = model.step_seconds(Scale().without(Resource::cpu));
  const double with_cpu = model.step_seconds(Scale().without(Resource::storage));
  const double with_neither =
      model.step_seconds(Scale().without(Resource::storage).without(Resource::cpu)) + model.host_overhead;
  // Handing samples from thread to thread takes time that is in no service time, so the steps can show a stall
  // that the replay does not.
  const bool replay_stalls = model.step_seconds() > threshold::kReplayStalls * with_neither;
  const bool storage_stalls = read_stall > threshold::kStarved && with_storage <= with_neither;
  if (!replay_stalls && !storage_stalls) return;
  const Resource binding = storage_stalls || with_storage > with_cpu ? Resource::storage : Resource::cpu;
  const auto step = [&](double factor) { return model.step_seconds(Scale().times(binding, factor)); };
  // The other stage may be too slow as well. Neither can have taken longer than the steps that it fed.
  const Resource other = binding == Resource::cpu ? Resource::storage : Resource::cpu;
  rescale(model, other, std::min(1.0, target / std::min(with_storage, with_cpu)));
  rescale(model, binding, solve(step, target, 0, threshold::kMostStageFit));
}

std::vector<double> throttled_ranks(const Timeline& timeline) {
  std::vector<double> shares(timeline.ranks.size());
  for (std::size_t rank = 0; rank < shares.size(); ++rank) {
    const record::RankRow& row = timeline.ranks[rank];
    if (timeline.sees_loader && row.cpu_quota > 0 && timeline.cpu_saturated(rank))
      shares[rank] = std::min(timeline.means[rank].compute_seconds / timeline.step_seconds, 1.0);
  }
  return shares;
}

/// What lies between a worker's fetches is in none of their times, so they are stretched to fit the steps.
FittedModel fit_job(const Timeline& timeline, const std::shared_ptr<const Meeting>& meeting,
                    const Breakdown& step, double cached_cost) {
  auto [ranks, thinned] = ranks_to_replay(timeline, meeting);
  QueueModel model{.meeting = std::move(thinned),
                   .schedule = timeline.schedule,
                   .job = std::move(ranks),
                   .cached_cost = cached_cost,
                   .unseen = step.unseen};
  const double misfit = std::abs(model.step_seconds() / step.whole - 1);
  const auto stretched = [&](double factor) {
    model.fetch_fit = factor;
    return model.step_seconds();
  };
  const double unfed = stretched(0);
  const bool stalls = std::max(stretched(1), step.whole) > threshold::kReplayStalls * unfed &&
                      stretched(threshold::kFetchFit) > step.whole;
  model.fetch_fit = stalls ? solve(stretched, step.whole, 1 / threshold::kFetchFit, threshold::kFetchFit) : 1;
  return {.queues = std::move(model), .misfit = misfit};
}

}  // namespace

FittedModel fit_model(const Evidence& evidence, const std::shared_ptr<const Meeting>& meeting,
                      const Breakdown& step) {
  const Timeline& timeline = evidence.timeline;
  const double cached_cost = evidence.ladder ? evidence.ladder->cached_cost : 0;
  if (timeline.job) return fit_job(timeline, meeting, step, cached_cost);
  QueueModel model{.ranks = services_of(evidence),
                   .cached_cost = cached_cost,
                   .unseen = step.unseen,
                   .buckets = timeline.buckets,
                   .overlap = timeline.overlap,
                   .read_ahead_batches = timeline.read_ahead_batches,
                   .ring_batches = timeline.ring_batches};
  if (!evidence.ladder) {
    model.meeting = meeting;
  } else if (!evidence.ladder->alone[Resource::network].empty()) {
    fit_network(model, *evidence.ladder, step.slowest_gpu + step.share.stall[Resource::network] * step.whole);
  }
  model.host_overhead = step.driving;

  // Checkpoints are added last, since the recorded steps do not hold their pauses.
  const double target = timeline.step_seconds;
  const double misfit = std::abs(model.step_seconds() - target) / step.whole;
  fit_loader(model, target, step.share.stall[Resource::storage] - timeline.checkpoints.per_step / step.whole);
  // What is left is the price of running side by side: prep delays the thread that drives the step.
  model.host_overhead +=
      std::clamp(target - model.step_seconds(), 0.0, step.share.stall[Resource::cpu] * step.whole);
  model.throttled = throttled_ranks(timeline);
  model.checkpoint = timeline.checkpoints.per_step;
  return {.queues = std::move(model), .misfit = misfit};
}

}  // namespace stallmap::attribution
