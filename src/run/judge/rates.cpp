#include "run/judge/rates.hpp"

#include <algorithm>

#include "attribution/judge/hosts.hpp"
#include "base/statistics.hpp"
#include "record/outliers.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {

using record::Resource;

std::vector<double> batch_seconds_alone(const RunEvidence& evidence, Resource resource) {
  switch (resource) {
    case Resource::storage:
      return base::each(evidence.fetch, [&](const data::FetchRow& row) {
        return evidence.batch_size * evidence.sample_bytes * row.seconds /
               std::max(static_cast<double>(row.bytes), 1.0);
      });
    case Resource::cpu:
      return base::each(evidence.prep, [&](const stages::PrepRow& row) {
        return evidence.batch_size * row.seconds / static_cast<double>(row.samples);
      });
    case Resource::network:
      return base::each(evidence.network.value_or(Rung{}).ranks, &record::StepCosts::step_seconds);
    default:
      return base::each(evidence.gpu.value_or(Rung{}).ranks, &record::StepCosts::compute_seconds);
  }
}

record::StageRate rate_alone(const RunEvidence& evidence, Resource resource) {
  const std::vector<double> seconds = batch_seconds_alone(evidence, resource);
  if (seconds.empty()) return {};
  record::StageRate rate{.samples_per_s = evidence.job_rate(base::maximum(seconds))};
  if (resource == Resource::storage) {
    const auto slowest =
        static_cast<std::size_t>(std::max_element(seconds.begin(), seconds.end()) - seconds.begin());
    const data::FetchRow& row = evidence.fetch[slowest];
    rate.at_least =
        row.paced_seconds > run_threshold::kPaced * row.seconds || evidence.fetch_is_cpu_bound(slowest);
  }
  // Every rank waits equally long for an all-reduce, whichever is slow.
  if (resource == Resource::network || rate.at_least) return rate;
  const auto hosts = record::like_hosts(record::Measure::cost, evidence.ranks, seconds);
  if (const std::optional<std::string> slowest = hosts.slowest()) {
    rate.slowest_to_median = hosts.of(*slowest).ratio;
    if (hosts.of(*slowest).below(attribution::slow_line(resource))) rate.slowest_host = *slowest;
  }
  return rate;
}

}  // namespace stallmap::run
