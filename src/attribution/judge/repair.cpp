#include "attribution/judge/repair.hpp"

#include <algorithm>

#include "attribution/judge/hosts.hpp"
#include "attribution/judge/job_hosts.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

/// By rank, its speed over the typical one if it is slow, and else 1.
std::vector<double> speeds_of(const Evidence& evidence, const QueueModel& model, Resource resource) {
  const Timeline& timeline = evidence.timeline;
  std::vector<double> speeds(timeline.ranks.size(), 1);
  if (timeline.job) {
    const Stragglers slow = stragglers_of(timeline, resource);
    return slow.places.empty() || (resource == Resource::cpu && given_more_prep(timeline, slow.places))
               ? speeds
               : slow.speeds;
  }
  const double typical = hosts_in_steps(timeline, model, resource).typical();
  for (const int rank : slow_ranks(evidence, model, resource)) {
    const auto place = static_cast<std::size_t>(rank);
    speeds[place] = std::min(typical / cost_in_steps(timeline, model, resource, place), 1.0);
  }
  return speeds;
}

}  // namespace

Scale repaired(const Evidence& evidence, const QueueModel& model, const std::vector<std::string>& hosts,
               Scale scale) {
  const Timeline& timeline = evidence.timeline;
  const std::set<std::string> mended(hosts.begin(), hosts.end());
  for (const Resource resource : {Resource::storage, Resource::cpu, Resource::gpu}) {
    std::vector<double>& factors = scale.by_rank[resource] = speeds_of(evidence, model, resource);
    for (std::size_t rank = 0; rank < factors.size(); ++rank) {
      if (!mended.contains(timeline.ranks[rank].host)) factors[rank] = 1;
    }
  }

  // A collective goes at the pace of its slowest link.
  double before = 1;
  double after = 1;
  const std::vector<record::Finding> none;
  for (const record::Finding& finding : timeline.job      ? timeline.job->network_findings
                                        : evidence.ladder ? evidence.ladder->network_findings
                                                          : none) {
    if (finding.kind != "slow_link") continue;
    const double ratio = finding.figures.at("of_typical_ratio");
    before = std::fmin(before, ratio);
    if (!mended.contains(finding.hosts.at(0))) after = std::fmin(after, ratio);
  }
  scale[Resource::network] *= before / after;
  return scale;
}

}  // namespace stallmap::attribution
