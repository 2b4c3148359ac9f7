#include "attribution/job_replay.hpp"

#include <algorithm>

#include "attribution/judge/thresholds.hpp"
#include "attribution/replay.hpp"
#include "record/packing.hpp"

namespace stallmap::attribution {

using record::Resource;

namespace {

/// What is left of a starved thread's waits when CPU work takes `scale` times as long. They only stretch the
/// step to the time that all the rank's threads need on its CPUs, so they all but end once that is less than
/// the compute.
double waits_left(double compute, double waits, double scale) {
  constexpr double kPower = threshold::kSharingSharpness;
  const double need = std::pow(compute + waits, kPower) - std::pow(compute, kPower);
  return (std::pow(std::pow(compute, kPower) + need * std::pow(scale, kPower), 1 / kPower) - compute) / waits;
}

}  // namespace

std::string JobChange::key() const {
  std::string key = record::pack(std::array{workers, prefetch, static_cast<std::size_t>(mended)}) +
                    record::pack(std::array{cpus, collection, copy, bandwidth_bound.value_or(-1)}) +
                    record::pack(persistent_workers);
  for (const double factor : by_rank) key += record::pack(factor);
  return key;
}

double JobRanks::rare_seconds(const Scale& scale) const {
  const double restart = rare.restart_cpu * scale[Resource::cpu] + rare.restart_other * scale[Resource::loader];
  return rare.checkpoint * scale[Resource::checkpoint] + (scale.job.persistent_workers ? 0 : restart);
}

JobFeeds::JobFeeds(const JobRanks& job, const Scale& scale, double fetch_fit)
    : job_(&job), change_(scale.job), fetch_fit_(fetch_fit), loaders_(job.ranks.size()) {
  for (std::size_t at = 0; at < loaders_.size(); ++at) {
    const JobRank& rank = job.ranks[at];
    Loader& loader = loaders_[at];
    loader.scale.values = scale.values;
    loader.scale[Resource::storage] *= 1 - scale.cached;
    if (!change_.by_rank.empty()) loader.scale[change_.mended] *= change_.by_rank.at(job.places[at]);
    loader.compute = job.compute[at] * scale[Resource::gpu];
    loader.cpus = rank.cpus;
    loader.thread_scale = loader.scale[Resource::cpu];
    if (rank.starved())
      loader.thread_scale =
          waits_left(job.compute[at], rank.mean.cpu_wait + rank.mean.handover, loader.thread_scale);
    if (change_.cpus > 0) {
      const Fetch& mean = rank.mean.fetch;
      loader.queue_scale = 0;
      loader.handover_scale = mean.cpu > 0 ? mean.cpu / (mean.cpu + mean.queue) : 1;
      loader.cpus =
          std::max(rank.cpus, change_.cpus - std::min(rank.main_cpu / job.compute[at], change_.cpus / 2));
    }
    const std::size_t workers = change_.workers > 0 ? change_.workers : rank.workers;
    if (workers > 0 && rank.workers == 0) {
      loader.new_handover = threshold::kNewHandover * rank.mean.batches;
      loader.new_worker_cpu = loader.new_handover + rank.tensor_bytes / threshold::kSharedMemoryRate;
    }
    const double shared = change_.bandwidth_bound.value_or(rank.read_share / 2);
    const double growth =
        static_cast<double>(workers) / static_cast<double>(std::max<std::size_t>(rank.workers, 1));
    loader.contention = workers > 0 ? 1 + shared * (growth - 1) : 1;
    // While one worker prepares, the others use the bandwidth.
    loader.spared = rank.workers > 1 ? shared * std::max(1 - loader.scale[Resource::storage], 0.0) : 0;
    // Workers that start together deliver in waves, of which a replay would hold only a few.
    const double service = fetch_seconds(loader, rank.mean.fetch) / std::max(rank.mean.batches, 1.0);
    for (std::size_t worker = 0; worker < workers; ++worker)
      loader.worker_free.push_back(service * static_cast<double>(worker) / static_cast<double>(workers));
    loader.asked.resize(workers *
                        std::max<std::size_t>(change_.prefetch > 0 ? change_.prefetch : rank.prefetch, 1));
  }
}

std::size_t JobFeeds::depth() const {
  std::size_t most = 0;
  for (const Loader& loader : loaders_) most = std::max(most, loader.asked.size());
  return most;
}

double JobFeeds::fetch_seconds(const Loader& loader, const Fetch& fetch) const {
  const double at_work = (fetch.cpu + fetch.queue * loader.queue_scale) * loader.scale[Resource::cpu] +
                         fetch.other * loader.scale[Resource::loader];
  const double storage = fetch.storage * loader.scale[Resource::storage] * loader.contention;
  return fetch_fit_ * (at_work + std::max(storage - loader.spared * at_work, 0.0));
}

double JobFeeds::wait_for_workers(Loader& loader, const JobStep& step, double clock) const {
  const double from = clock;
  if (step.epochs > 0) {
    if (!change_.persistent_workers) {
      clock += step.restart_cpu * loader.scale[Resource::cpu] * loader.handover_scale +
               step.restart_other * loader.scale[Resource::loader];
    }
    std::ranges::fill(loader.asked, clock);
    std::ranges::fill(loader.worker_free, clock);
  }
  const double count = std::max(std::round(step.batches), 0.0);
  if (count == 0) return clock - from;
  const double service = fetch_seconds(loader, step.fetch) / count;
  const double on_cpus = std::min(fetch_fit_, 1.0) * (step.fetch.worker_cpu + loader.new_worker_cpu) *
                         loader.scale[Resource::cpu] / loader.cpus / count;
  // More batches than the queue holds all see the same pace.
  const auto replayed = static_cast<std::size_t>(std::min(count, 64.0));
  const double weight = count / static_cast<double>(replayed);
  double wait = clock - from;
  for (std::size_t batch = 0; batch < replayed; ++batch, ++loader.turn) {
    double& free = loader.worker_free[loader.turn % loader.worker_free.size()];
    double& asked = loader.asked[loader.turn % loader.asked.size()];
    const double begins = std::max(free, asked);
    loader.cpus_free = std::max(loader.cpus_free, begins) + on_cpus * weight;
    free = std::max(begins + service * weight, loader.cpus_free);
    wait += std::max(free - clock, 0.0);
    asked = std::max(free, clock);
    clock = asked + loader.compute / static_cast<double>(replayed);
  }
  return wait;
}

double JobFeeds::start(std::size_t rank, std::size_t step, double clock) {
  Loader& loader = loaders_[rank];
  const std::vector<JobStep>& steps = job_->ranks[rank].steps;
  const JobStep& own = steps[step % steps.size()];
  const auto& scale = loader.scale;
  clock += (own.python + own.launches + own.collection * change_.collection + own.copy * change_.copy) *
               scale[Resource::host] +
           own.checkpoint * scale[Resource::checkpoint];
  if (!loader.worker_free.empty()) {
    clock += wait_for_workers(loader, own, clock);
  } else {
    // A host that runs ahead of its device hides some of its own fetch.
    const double hidden = std::max(own.fetch.seconds() - own.for_fetch, 0.0);
    clock += std::max(fetch_seconds(loader, own.fetch) - hidden * scale[Resource::gpu], 0.0) +
             own.restart_cpu * scale[Resource::cpu] + own.restart_other * scale[Resource::loader];
  }
  const double for_cpu =
      own.handover * loader.handover_scale + loader.new_handover + own.cpu_wait * loader.queue_scale;
  return clock + for_cpu * loader.thread_scale + own.uneven * scale[Resource::imbalance] * scale[Resource::gpu];
}

}  // namespace stallmap::attribution
