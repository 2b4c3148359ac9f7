#include <fmt/format.h>

#include "attribution/judge/conclusions.hpp"
#include "attribution/judge/hosts.hpp"
#include "attribution/judge/job_hosts.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace stallmap::attribution {
namespace {

using record::Finding;
using record::Resource;

void add_slow_gpus(const Timeline& timeline, std::vector<Finding>& findings) {
  std::vector<record::LikeParts<std::size_t>::Reading> readings;
  for (std::size_t rank = 0; rank < timeline.means.size(); ++rank)
    readings.push_back({.id = rank, .value = timeline.means[rank].compute_seconds});
  const record::LikeParts<std::size_t> gpus(record::Measure::cost, readings);
  for (const std::size_t rank : gpus.below(slow_line(Resource::gpu))) {
    const record::Standing own = gpus.of(rank);
    const double noise =
        base::standard_error(base::each(timeline.steps[rank], &record::StepCosts::compute_seconds));
    if (!(own.value - own.typical > threshold::kGpuStandardErrors * noise)) continue;
    const record::RankRow& gpu = timeline.ranks[rank];
    findings.push_back(
        {.kind = "slow_gpu",
         .severity = own.ratio < threshold::kSoundGpu ? record::Severity::warn : record::Severity::info,
         .text = fmt::format("The step on {} runs at only {} of the median GPU's speed.{}",
                             record::gpu_label(gpu), base::format_ratio(own.ratio),
                             timeline.telemetry ? " " + timeline.telemetry->sentence(rank) : ""),
         .hosts = {gpu.host},
         .device = gpu.gpu_uuid,
         .part = record::Part::gpu,
         .scope = gpu.gpu_uuid.empty() ? record::Scope::host : record::Scope::device,
         .ranks = {static_cast<int>(rank)},
         .figures = {{"of_typical_ratio", own.ratio},
                     {"compute_seconds", own.value},
                     {"typical_seconds", own.typical}}});
  }
}

double least_ratio(const record::LikeParts<std::string>& all, const std::vector<std::string>& hosts) {
  double least = NAN;
  for (const std::string& host : hosts) least = std::fmin(least, all.of(host).ratio);
  return least;
}

Finding slow_host_finding(const Evidence& evidence, const QueueModel& model, Resource resource,
                          const std::vector<int>& ranks) {
  const Timeline& timeline = evidence.timeline;
  const std::vector<std::string> hosts = hosts_of(timeline.ranks, ranks);
  const double in_steps = least_ratio(hosts_in_steps(timeline, model, resource), hosts);
  const double ratio = evidence.ladder ? least_ratio(record::like_hosts(record::Measure::cost, timeline.ranks,
                                                                        evidence.ladder->alone[resource]),
                                                     hosts)
                                       : in_steps;
  const bool shown = ratio < slow_line(resource);
  const std::string how =
      shown ? fmt::format("runs at {} {} of the median node's speed",
                          hosts.size() > 1 ? "as little as" : "only", base::format_ratio(ratio))
            : "kept up when measured alone, but fell behind the other nodes' in the pipeline";
  const bool reads = resource == Resource::storage;
  return {.kind = "slow_" + name_of(resource),
          .severity = record::Severity::warn,
          .text = fmt::format("{} on {} {}. {}", reads ? "Reading" : "Prep", base::host_list(hosts), how,
                              other_explanation(timeline, resource, hosts)),
          .hosts = hosts,
          .part = reads ? record::Part::storage : record::Part::cpu,
          .scope = record::Scope::host,
          .ranks = ranks,
          .figures = {{"of_typical_ratio", shown ? ratio : in_steps}}};
}

void add_slow_parts(const Evidence& evidence, const QueueModel& model, std::vector<Finding>& findings) {
  add_slow_gpus(evidence.timeline, findings);
  if (evidence.ladder) {
    const std::vector<Finding>& network = evidence.ladder->network_findings;
    findings.insert(findings.end(), network.begin(), network.end());
  }
  for (const Resource resource : {Resource::storage, Resource::cpu}) {
    const std::vector<int> ranks = slow_ranks(evidence, model, resource);
    if (!ranks.empty()) findings.push_back(slow_host_finding(evidence, model, resource, ranks));
  }
}

}  // namespace

void add_findings(const Evidence& evidence, const Breakdown& step, const FittedModel& model,
                  std::vector<Finding>& findings) {
  if (evidence.timeline.job) {
    add_job_findings(evidence.timeline, model.queues, findings);
  } else {
    add_slow_parts(evidence, model.queues, findings);
  }
  if (const double share = step.unseen / step.whole; share > threshold::kNotableUnseen) {
    findings.push_back(
        {.kind = "unseen_time",
         .text = fmt::format("Nothing that was recorded explains {} of a step, so that is charged to no cause.",
                             base::format_percent(share)),
         .part = record::Part::measurement,
         .figures = {{"step_fraction", share}}});
  }
}

}  // namespace stallmap::attribution
