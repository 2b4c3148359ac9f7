#include "attribution/judge/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "attribution/judge/limits.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

using record::Measure;
using record::Resource;

/// A rank's cost in each step, for a batch of the mean size.
std::vector<double> costs_of(const Timeline& timeline, const QueueModel& model, Resource resource,
                             std::size_t rank) {
  if (resource == Resource::gpu)
    return base::each(model.ranks[rank], [](const Service& step) { return step.compute + step.copy; });
  const double bytes = timeline.means[rank].batch_bytes;
  const double to_mean_size = bytes > 0 ? timeline.batch_size * timeline.sample_bytes / bytes : 1;
  return base::each(model.ranks[rank], [&](const Service& step) {
    return (resource == Resource::storage ? step.fetch : step.cpu) * to_mean_size;
  });
}

/// By the time that prep took for a byte, on the CPUs that each rank was meant to have.
record::LikeParts<std::string> hosts_by_prep_time(const Timeline& timeline) {
  std::vector<double> costs;
  for (std::size_t rank = 0; rank < timeline.ranks.size(); ++rank) {
    const record::StepCosts& mean = timeline.means[rank];
    const double allowance = timeline.ranks[rank].cpu_allowance;
    const double cpus = allowance > 0 ? allowance : timeline.loaders[rank].cpus;
    const double at_once = std::min(timeline.loaders[rank].prep_threads, std::ceil(cpus));
    costs.push_back(std::max(mean.prep_seconds / at_once, cpu_seconds(mean) / cpus) /
                    std::max(mean.batch_bytes, 1.0));
  }
  return record::like_hosts(Measure::cost, timeline.ranks, costs);
}

record::LikeParts<std::string> hosts_by_allowance(const Timeline& timeline) {
  return record::like_hosts(Measure::rate, timeline.ranks,
                            base::each(timeline.ranks, &record::RankRow::cpu_allowance));
}

/// The CPUs that a rank would need to keep up with its GPU.
double cpus_needed(const Timeline& timeline, std::size_t rank) {
  const record::StepCosts& mean = timeline.means[rank];
  if (!timeline.job) return cpu_seconds(mean) / mean.compute_seconds;
  const JobRank& own = timeline.job->ranks[rank];
  return (own.mean.fetch.worker_cpu + own.main_cpu) / mean.compute_seconds;
}

/// Whether the steps alone show that a rank is slow, well beyond their own noise.
bool clearly_slow(const Timeline& timeline, Resource resource, std::size_t rank,
                  const std::vector<double>& costs, const record::Standing& standing) {
  if (std::ssize(costs) < threshold::kLeastStepsForHost || !standing.below(slow_line(resource))) return false;
  const bool steadily =
      standing.value - standing.typical > threshold::kHostStandardErrors * base::standard_error(costs);
  if (resource != Resource::storage) return steadily;
  return timeline.starved_seconds(rank) > threshold::kStarved * timeline.step_seconds &&
         (steadily || standing.below(1 / threshold::kPausingHost));
}

/// All ranks wait equally long for a transfer, so only a test of the links names a host.
std::vector<std::string> hosts_with_slow_links(const Evidence& evidence) {
  if (!evidence.ladder) return {};
  std::set<std::string> hosts;
  for (const record::Finding& finding : evidence.ladder->network_findings) {
    if (finding.kind == "slow_link") hosts.insert(finding.hosts.begin(), finding.hosts.end());
  }
  return {hosts.begin(), hosts.end()};
}

/// No host stands out, yet GPUs wait for slower ones or for copies: all that have such a GPU.
std::vector<std::string> hosts_with_late_gpus(const Evidence& evidence, const QueueModel& model) {
  // Without a ladder's fixed work, uneven compute may be uneven batches.
  if (!evidence.ladder && !all_wait_for_copies(evidence.timeline)) return {};
  const double median = median_compute(evidence);
  const auto hosts = hosts_in_steps(evidence.timeline, model, Resource::gpu);
  std::vector<std::string> late;
  std::vector<std::string> all;
  for (const auto& [host, standing] : hosts.all()) {
    all.push_back(host);
    if (record::standing_against(Measure::cost, standing.value, median).below(slow_line(Resource::gpu)))
      late.push_back(host);
  }
  return late.empty() ? all : late;
}

}  // namespace

double slow_line(Resource resource) {
  return 1 / (resource == Resource::gpu ? threshold::kSlowGpu : threshold::kSlowHost);
}

double cost_in_steps(const Timeline& timeline, const QueueModel& model, Resource resource, std::size_t rank) {
  return base::mean(costs_of(timeline, model, resource, rank));
}

record::LikeParts<std::string> hosts_in_steps(const Timeline& timeline, const QueueModel& model,
                                              Resource resource) {
  std::vector<double> means;
  for (std::size_t rank = 0; rank < model.ranks.size(); ++rank)
    means.push_back(cost_in_steps(timeline, model, resource, rank));
  return record::like_hosts(Measure::cost, timeline.ranks, means);
}

std::vector<std::string> hosts_of(const std::vector<record::RankRow>& all, const std::vector<int>& ranks) {
  std::set<std::string> hosts;
  for (const int rank : ranks) hosts.insert(all.at(static_cast<std::size_t>(rank)).host);
  return {hosts.begin(), hosts.end()};
}

std::vector<int> slow_ranks(const Evidence& evidence, const QueueModel& model, Resource resource) {
  const Timeline& timeline = evidence.timeline;
  const auto in_steps = hosts_in_steps(timeline, model, resource);
  if (in_steps.all().size() < 2) return {};
  const auto alone = record::like_hosts(
      Measure::cost, timeline.ranks,
      evidence.ladder ? evidence.ladder->alone[resource] : std::vector<double>(timeline.ranks.size(), NAN));
  const auto prep_time = hosts_by_prep_time(timeline);
  const double line = slow_line(resource);
  std::vector<int> ranks;
  for (std::size_t rank = 0; rank < model.ranks.size(); ++rank) {
    const std::string& host = timeline.ranks[rank].host;
    const std::vector<double> costs = costs_of(timeline, model, resource, rank);
    const auto standing = record::standing_against(Measure::cost, base::mean(costs), in_steps.typical());
    // Two probes that agree need no more proof.
    const bool in_both = alone.of(host).below(line) && standing.below(std::sqrt(line));
    // A stage that takes next to no time is all noise.
    const record::StepCosts& own = timeline.means[rank];
    const double stage = resource == Resource::cpu && std::isfinite(timeline.loaders[rank].cpus)
                             ? (own.prep_cpu_seconds + own.fetch_cpu_seconds) / timeline.loaders[rank].cpus
                             : standing.value;
    const bool material = stage > threshold::kMaterial * own.compute_seconds;
    // Ranks that share cores get unequal parts of them in a short probe, so prep must be slow in the steps too.
    const bool confirmed = resource != Resource::cpu || prep_time.of(host).below(std::sqrt(line));
    if (confirmed && material && (in_both || clearly_slow(timeline, resource, rank, costs, standing)))
      ranks.push_back(static_cast<int>(rank));
  }
  return ranks;
}

std::vector<std::string> culprits(const Evidence& evidence, const QueueModel& model, const Scale& scale,
                                  Resource resource) {
  const Timeline& timeline = evidence.timeline;
  if (resource == Resource::storage && checkpoints_dominate(model, scale))
    return timeline.checkpoints.slow_hosts;
  if (resource == Resource::network) return hosts_with_slow_links(evidence);
  std::vector<std::string> hosts = hosts_of(timeline.ranks, slow_ranks(evidence, model, resource));
  if (resource == Resource::gpu && hosts.empty()) return hosts_with_late_gpus(evidence, model);
  if (hosts.empty() || resource == Resource::gpu) return hosts;
  const auto in_steps = hosts_in_steps(timeline, model, resource);
  QueueModel mended = model;
  for (std::size_t rank = 0; rank < mended.ranks.size(); ++rank) {
    const std::string& host = timeline.ranks[rank].host;
    if (std::ranges::binary_search(hosts, host)) mended.ranks.rescale(rank, resource, in_steps.of(host).ratio);
  }
  const Scale alone = scale.only(resource);
  if (model.step_seconds(alone) < threshold::kHostGain * mended.step_seconds(alone)) hosts.clear();
  return hosts;
}

bool given_too_few_cpus(const Timeline& timeline, const std::vector<std::string>& hosts) {
  const auto given = hosts_by_allowance(timeline);
  std::set<std::string> wanting;
  for (std::size_t rank = 0; rank < timeline.ranks.size(); ++rank) {
    const record::RankRow& row = timeline.ranks[rank];
    if (cpus_needed(timeline, rank) > row.cpu_allowance) wanting.insert(row.host);
  }
  return !hosts.empty() && std::ranges::all_of(hosts, [&](const std::string& host) {
    return wanting.contains(host) && given.of(host).below(slow_line(Resource::cpu));
  });
}

std::string other_explanation(const Timeline& timeline, Resource resource,
                              const std::vector<std::string>& hosts) {
  if (resource != Resource::cpu || !given_too_few_cpus(timeline, hosts))
    return "Other jobs' load could explain it.";
  const auto given = hosts_by_allowance(timeline);
  const double most = base::maximum(base::each(hosts, [&](const auto& host) { return given.of(host).value; }));
  return fmt::format(
      "The job's quota or binding gives it fewer CPUs there: {}{:.3g} for a rank, against {:.3g} on the median "
      "node.",
      hosts.size() > 1 ? "at most " : "", most, given.typical());
}

double median_compute(const Evidence& evidence) {
  return record::typical_of(Measure::cost,
                            evidence.ladder && !evidence.timeline.job
                                ? evidence.ladder->alone[Resource::gpu]
                                : base::each(evidence.timeline.means, &record::StepCosts::compute_seconds));
}

bool all_wait_for_copies(const Timeline& timeline) {
  return std::ranges::all_of(timeline.means, [](const record::StepCosts& mean) {
    return mean.copy_wait_seconds > threshold::kCopyWait * mean.step_seconds;
  });
}

std::vector<int> ranks_bound_to_one_core(const std::vector<record::NodeRow>& nodes,
                                         const std::vector<record::RankRow>& ranks) {
  std::set<std::string> roomy;
  for (const record::NodeRow& node : nodes) {
    if (node.cores / threshold::kRoomyCores >= node.ranks) roomy.insert(node.host);
  }
  std::vector<int> bound;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank].cores == 1 && roomy.contains(ranks[rank].host) && !(ranks[rank].cpu_quota <= 1))
      bound.push_back(static_cast<int>(rank));
  }
  return bound;
}

bool has_idle_cpus(const std::vector<record::RankRow>& ranks, const std::vector<double>& prep_threads) {
  for (std::size_t rank = 0; rank < prep_threads.size(); ++rank) {
    if (!(prep_threads[rank] + 1 <= ranks[rank].cpu_allowance)) return false;
  }
  return !prep_threads.empty();
}

bool has_idle_cpus(const Timeline& timeline) {
  return timeline.sees_loader &&
         has_idle_cpus(timeline.ranks, base::each(timeline.loaders, &Loader::prep_threads));
}

}  // namespace stallmap::attribution
