#include "run/judge/model_fit.hpp"

#include <algorithm>

#include "run/judge/rates.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {
namespace {

using record::Resource;

/// The CPUs that a rank's main thread uses just by waiting.
double polling_cpus(const RunEvidence& evidence, std::size_t rank) {
  const record::StepCosts& idle = evidence.gpu.value().ranks[rank];
  const record::StepCosts& busy = evidence.pipeline.value().ranks[rank];
  return std::min(idle.main_cpu_seconds / idle.step_seconds, busy.main_cpu_seconds / busy.step_seconds);
}

std::vector<attribution::Service> services_of(const RunEvidence& evidence, std::size_t rank,
                                              double fetch_alone) {
  const record::StepCosts& mean = evidence.pipeline.value().ranks[rank];
  const data::FetchRow& reads = evidence.fetch[rank];
  // A read's own time is the storage's only where the readers were kept busy and were not waiting for a CPU.
  const bool storage_binds = evidence.starved_seconds(rank) > run_threshold::kStarved * mean.step_seconds;
  const double unpaced = 1 - reads.paced_seconds / reads.seconds;
  const double per_byte = evidence.fetch_is_cpu_bound(rank)
                              ? 0
                              : fetch_alone * unpaced / (evidence.batch_size * evidence.sample_bytes);
  const double per_thread = 1 / static_cast<double>(reads.threads);
  const bool slower_than_alone = storage_binds && mean.fetch_seconds * per_thread > per_byte * mean.batch_bytes;

  const double capacity = evidence.cpu_capacity(rank);
  const auto prep_threads = static_cast<double>(evidence.prep[rank].threads);
  // The mean decides which of the two limits a rank's prep. Taking the larger in every step would add up their
  // noise.
  const bool short_of_cores = cpu_seconds(mean) / capacity > mean.prep_seconds / prep_threads;
  const double read_share = short_of_cores ? mean.fetch_cpu_seconds / cpu_seconds(mean) : 0;
  const double polling_share = short_of_cores ? std::min(polling_cpus(evidence, rank) / capacity, 0.25) : 0;
  std::vector<attribution::Service> services;
  services.reserve(evidence.steps[rank].size());
  for (const record::StepCosts& step : evidence.steps[rank]) {
    services.push_back({slower_than_alone ? step.fetch_seconds * per_thread : per_byte * step.batch_bytes,
                        short_of_cores ? cpu_seconds(step) / capacity : step.prep_seconds / prep_threads,
                        step.copy_wait_seconds, step.compute_seconds, read_share, polling_share});
  }
  return services;
}

attribution::Services services_of(const RunEvidence& evidence) {
  const std::vector<double> fetch_alone = batch_seconds_alone(evidence, Resource::storage);
  std::vector<std::vector<attribution::Service>> ranks(evidence.ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank)
    ranks[rank] = services_of(evidence, rank, fetch_alone[rank]);
  return attribution::Services(ranks);
}

std::size_t count_of(double value) {
  return value >= 1 && value < 1e4 ? static_cast<std::size_t>(std::lround(value)) : 1;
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

void rescale(attribution::QueueModel& model, Resource resource, double factor) {
  for (std::size_t rank = 0; rank < model.ranks.size(); ++rank) model.ranks.rescale(rank, resource, factor);
}

/// Fits the all-reduce to the rung that has no data.
void fit_network(attribution::QueueModel& model, double target) {
  const attribution::Scale no_data = attribution::Scale().without(Resource::storage).without(Resource::cpu);
  const auto step = [&](double factor) { return model.step_seconds(no_data.times(Resource::network, factor)); };
  // A short all-reduce costs more in a step than back to back, since its threads have gone to sleep.
  const double most = std::max(2.0, (target - step(0)) * static_cast<double>(model.buckets) / model.reduce);
  model.reduce *= solve(step, target, 0.5, most);
}

}  // namespace

FittedModel fit_model(const RunEvidence& evidence, const LadderTimes& ladder, const record::TimeShare& share) {
  namespace name = run_probe;
  // Checkpoints are added last, since the recorded steps do not hold their pauses.
  const double steps_alone = ladder.whole - evidence.checkpoints.per_step;
  const double read_stall = share.stall[Resource::storage] - evidence.checkpoints.per_step / ladder.whole;
  attribution::QueueModel model{.ranks = services_of(evidence)};
  model.overlap = evidence.overlap;
  model.buckets = count_of(evidence.parameter(name::kPipeline, "buckets"));
  model.ring_batches = count_of(evidence.parameter(name::kPipeline, "ring_batches"));
  model.read_ahead_batches =
      count_of(evidence.parameter(name::kPipeline, "read_ahead_files") / evidence.batch_size);
  if (evidence.network) {
    model.reduce = evidence.network->step_seconds;
    model.exposed_share = std::fmax(evidence.parameter(name::kNetwork, "exposed_share"), 0);
    model.starts_with_step = evidence.parameter(name::kNetwork, "starts_with_step") == 1;
    fit_network(model, ladder.slowest_gpu + share.stall[Resource::network] * ladder.whole);
  }
  model.host_overhead = ladder.device - ladder.slowest_gpu;

  const double replayed = model.step_seconds();
  const double with_storage = model.step_seconds(attribution::Scale().without(Resource::cpu));
  const double with_cpu = model.step_seconds(attribution::Scale().without(Resource::storage));
  const double with_neither =
      model.step_seconds(attribution::Scale().without(Resource::storage).without(Resource::cpu)) +
      model.host_overhead;
  // Handing samples from thread to thread takes time that is in no service time, so the ladder can show a stall
  // that the replay does not.
  const bool replay_stalls = replayed > 1.03 * with_neither;
  const bool storage_stalls = read_stall > run_threshold::kStarved && with_storage <= with_neither;
  if (replay_stalls || storage_stalls) {
    const Resource binding = storage_stalls || with_storage > with_cpu ? Resource::storage : Resource::cpu;
    const auto step = [&](double factor) {
      return model.step_seconds(attribution::Scale().times(binding, factor));
    };
    // The other stage may be too slow as well. Neither can have taken longer than the steps that it fed.
    const Resource other = binding == Resource::cpu ? Resource::storage : Resource::cpu;
    rescale(model, other, std::min(1.0, steps_alone / std::min(with_storage, with_cpu)));
    rescale(model, binding, solve(step, steps_alone, 0, 4));
  }
  // What is left is the price of running side by side: prep delays the thread that drives the step.
  model.host_overhead +=
      std::clamp(steps_alone - model.step_seconds(), 0.0, share.stall[Resource::cpu] * ladder.whole);
  model.checkpoint = evidence.checkpoints.per_step;
  return {std::move(model), std::abs(replayed - steps_alone) / ladder.whole};
}

}  // namespace stallmap::run
