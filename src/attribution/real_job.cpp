#include "attribution/real_job.hpp"

#include <algorithm>

#include "attribution/judge/thresholds.hpp"

namespace stallmap::attribution {

using record::Resource;

record::ByResource<double> JobStep::delays() const {
  record::ByResource<double> delays;
  if (const double whole = fetch.seconds(); whole > 0) {
    delays[Resource::storage] = for_fetch * fetch.storage / whole;
    delays[Resource::cpu] = for_fetch * (fetch.cpu + fetch.queue) / whole;
    delays[Resource::loader] = for_fetch * fetch.other / whole;
  }
  delays[Resource::cpu] += handover + restart_cpu + cpu_wait;
  delays[Resource::loader] += restart_other;
  delays[Resource::host] = process();
  delays[Resource::checkpoint] = checkpoint;
  delays[Resource::imbalance] = std::max(uneven, 0.0);
  return delays;
}

void JobStep::add(const JobStep& other, double weight) {
  for (const auto part :
       {&JobStep::for_fetch, &JobStep::handover, &JobStep::restart_cpu, &JobStep::restart_other,
        &JobStep::cpu_wait, &JobStep::python, &JobStep::launches, &JobStep::collection, &JobStep::copy,
        &JobStep::checkpoint, &JobStep::uneven, &JobStep::batches, &JobStep::epochs})
    this->*part += weight * other.*part;
  for (const auto part : {&Fetch::cpu, &Fetch::queue, &Fetch::storage, &Fetch::other, &Fetch::worker_cpu})
    fetch.*part += weight * other.fetch.*part;
}

void RarePauses::add_to(record::ByResource<double>& stall, double& unseen) const {
  for (const auto& [cause, seconds] : {std::pair(Resource::checkpoint, checkpoint),
                                       {Resource::cpu, restart_cpu},
                                       {Resource::loader, restart_other}}) {
    stall[cause] += seconds;
    unseen = std::max(unseen + std::min(stall[cause], 0.0), 0.0);
    stall[cause] = std::max(stall[cause], 0.0);
  }
}

double Buckets::exposed(double measured, double network, double device) const {
  const double whole = std::min(measured / last_share, measured + hidden) * network;
  return std::max(whole * last_share, whole - hidden * device);
}

double RealJob::known_pause_seconds() const {
  double most = 0;
  for (const JobRank& rank : ranks) {
    const JobStep& mean = rank.mean;
    most = std::max(most, mean.checkpoint + mean.collection + mean.restart_cpu + mean.restart_other);
  }
  return most + rare.seconds();
}

bool RealJob::only_waits_for_cpus() const {
  JobStep sum;
  double main_cpu = 0;
  for (const JobRank& rank : ranks) {
    sum.add(rank.mean, 1);
    main_cpu += rank.main_cpu;
  }
  return sum.cpu_wait > threshold::kMainPart * sum.delays()[record::Resource::cpu] &&
         sum.fetch.worker_cpu < threshold::kMainPart * main_cpu;
}

}  // namespace stallmap::attribution
