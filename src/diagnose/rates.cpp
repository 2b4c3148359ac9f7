#include "diagnose/rates.hpp"

#include <algorithm>

#include "core/statistics.hpp"
#include "diagnose/peers.hpp"
#include "diagnose/run_thresholds.hpp"

namespace stallmap::diagnose {

using core::Resource;

std::vector<double> batch_seconds_alone(const RunEvidence& evidence, Resource resource) {
  switch (resource) {
    case Resource::storage:
      return each(evidence.fetch, [&](const core::FetchRow& row) {
        return evidence.batch_size * evidence.sample_bytes * row.seconds /
               std::max(static_cast<double>(row.bytes), 1.0);
      });
    case Resource::cpu:
      return each(evidence.prep, [&](const core::PrepRow& row) {
        return evidence.batch_size * row.seconds / static_cast<double>(row.samples);
      });
    case Resource::network:
      return each(evidence.network.value_or(Rung{}).ranks, &core::StepCosts::step_seconds);
    case Resource::gpu:
      return each(evidence.gpu.value_or(Rung{}).ranks, &core::StepCosts::compute_seconds);
  }
  return {};
}

double slow_ratio(Resource resource) {
  return resource == Resource::gpu ? run_threshold::kSlowGpu : run_threshold::kSlowHost;
}

core::StageRate rate_alone(const RunEvidence& evidence, Resource resource) {
  const std::vector<double> seconds = batch_seconds_alone(evidence, resource);
  if (seconds.empty()) return {};
  core::StageRate rate{evidence.job_rate(core::maximum(seconds))};
  if (resource == Resource::storage) {
    const auto slowest =
        static_cast<std::size_t>(std::max_element(seconds.begin(), seconds.end()) - seconds.begin());
    const core::FetchRow& row = evidence.fetch[slowest];
    rate.at_least = row.paced_seconds > 0.05 * row.seconds || evidence.fetch_is_cpu_bound(slowest);
  }
  // Every rank waits equally long for an all-reduce, whichever is slow.
  if (resource == Resource::network || rate.at_least) return rate;
  const HostCosts hosts(evidence.ranks, seconds);
  if (hosts.by_host.size() > 1) rate.slowest_to_median = 1 / hosts.ratio(hosts.slowest);
  if (hosts.ratio(hosts.slowest) > slow_ratio(resource)) rate.slowest_host = hosts.slowest;
  return rate;
}

}  // namespace stallmap::diagnose
