#include "attribution/job_replay.hpp"

#include <algorithm>

#include "attribution/judge/thresholds.hpp"
#include "attribution/replay.hpp"
#include "record/packing.hpp"

namespace stallmap::attribution {

using record::Resource;

double shared_step(double compute, double step, double compute_scale, double cpu_scale) {
  constexpr double kPower = threshold::kSharingSharpness;
  const double need = std::pow(step, kPower) - std::pow(compute, kPower);
  return std::pow(std::pow(compute * compute_scale, kPower) + need * std::pow(cpu_scale, kPower), 1 / kPower);
}

std::string JobChange::key() const {
  return record::pack(std::array{workers, prefetch}) +
         record::pack(
             std::array{cpus, collection, copy, bubble, stages, batches, bandwidth_bound.value_or(-1)}) +
         record::pack(std::array{persistent_workers, without_workers});
}

double JobRanks::rare_seconds(const Scale& scale) const {
  const double restart = rare.restart_cpu * scale[Resource::cpu] + rare.restart_other * scale[Resource::loader];
  return rare.checkpoint * scale[Resource::checkpoint] +
         (scale.job.persistent_workers || scale.job.without_workers ? 0 : restart);
}

JobFeeds::JobFeeds(const JobRanks& job, const Scale& scale, double fetch_fit)
    : job_(&job), change_(scale.job), fetch_fit_(fetch_fit), loaders_(job.ranks.size()) {
  for (std::size_t at = 0; at < loaders_.size(); ++at) {
    const JobRank& rank = job.ranks[at];
    Loader& loader = loaders_[at];
    loader.scale.values = scale.values;
    loader.scale[Resource::storage] *= 1 - scale.cached;
    for (const Resource cause : record::kCauses) loader.scale[cause] *= scale.of_rank(cause, job.places[at]);
    loader.compute = job.compute[at] * scale[Resource::gpu];
    loader.cpus = rank.cpus;
    loader.thread_scale = loader.scale[Resource::cpu];
    if (const double compute = job.compute[at], waits = rank.mean.cpu_wait + rank.mean.handover; rank.starved())
      loader.thread_scale = (shared_step(compute, compute + waits, 1, loader.thread_scale) - compute) / waits;
    if (change_.cpus > 0) {
      const Fetch& mean = rank.mean.fetch;
      loader.queue_scale = 0;
      loader.handover_scale = mean.cpu > 0 ? mean.cpu / (mean.cpu + mean.queue) : 1;
      loader.cpus =
          std::max(rank.cpus, change_.cpus - std::min(rank.main_cpu / job.compute[at], change_.cpus / 2));
    }
    const std::size_t workers = change_.without_workers ? 0
                                : change_.workers > 0   ? change_.workers
                                                        : rank.workers;
    loader.lost_workers = workers == 0 && rank.workers > 0;
    if (workers > 0 && rank.workers == 0) {
      loader.new_handover = threshold::kNewHandover * rank.mean.batches;
      loader.new_worker_cpu = loader.new_handover + rank.tensor_bytes / threshold::kSharedMemoryRate;
    }
    const double shared = change_.bandwidth_bound.value_or(job.bandwidth_bound.value_or(rank.read_share / 2));
    const double growth = static_cast<double>(std::max<std::size_t>(workers, 1)) /
                          static_cast<double>(std::max<std::size_t>(rank.workers, 1));
    loader.contention = 1 + shared * (growth - 1);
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
  } else if (loader.lost_workers) {
    clock += fetch_seconds(loader, own.fetch) - own.handover * loader.handover_scale * loader.thread_scale;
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
