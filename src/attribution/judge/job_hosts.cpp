#include "attribution/judge/job_hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "attribution/judge/hosts.hpp"
#include "attribution/judge/pipeline.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "record/outliers.hpp"

namespace stallmap::attribution {
namespace {

using record::Measure;
using record::Resource;

/// By rank: what brings its costs to those of a batch of the typical size. A rank that drew larger samples is
/// not slow.
std::vector<double> to_typical_size(const Timeline& timeline, Resource cause) {
  const std::vector<JobRank>& ranks = timeline.job.value().ranks;
  std::vector<double> factors(ranks.size(), 1);
  if (cause != Resource::storage && cause != Resource::cpu && cause != Resource::loader) return factors;
  std::map<std::size_t, std::vector<std::size_t>> kinds;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) kinds[kind_of(timeline, rank)].push_back(rank);
  for (const auto& [kind, alike] : kinds) {
    std::vector<double> sizes = base::each(alike, [&](std::size_t rank) { return ranks[rank].read_bytes; });
    if (std::ranges::min(sizes) <= 0)
      sizes = base::each(alike, [&](std::size_t rank) { return ranks[rank].elements; });
    const double typical = record::typical_of(Measure::cost, sizes);
    for (std::size_t at = 0; at < alike.size(); ++at) {
      if (typical > 0 && sizes[at] > typical) factors[alike[at]] = typical / sizes[at];
    }
  }
  return factors;
}

/// By rank: the typical one of those that it is compared with.
std::vector<std::size_t> typical_peers(const Timeline& timeline, Resource cause,
                                       const std::vector<double>& means) {
  std::map<std::size_t, std::vector<std::size_t>> kinds;
  for (std::size_t rank = 0; rank < means.size(); ++rank)
    kinds[cause == Resource::gpu ? 0 : kind_of(timeline, rank)].push_back(rank);
  std::vector<std::size_t> peers(means.size());
  for (const auto& [kind, alike] : kinds) {
    const auto mean_of = [&](std::size_t rank) { return means[rank]; };
    const auto typical =
        std::ranges::find(alike, record::typical_of(Measure::cost, base::each(alike, mean_of)), mean_of);
    for (const std::size_t rank : alike) peers[rank] = typical == alike.end() ? rank : *typical;
  }
  return peers;
}

record::Limit limit_at(const Timeline& timeline, Resource cause, const std::vector<std::size_t>& places) {
  std::set<std::string> hosts;
  record::Limit limit{.limiter = cause, .hosts = {}};
  for (const std::size_t place : places) {
    if (!timeline.ranks[place].host.empty()) hosts.insert(timeline.ranks[place].host);
    limit.ranks.push_back(static_cast<int>(timeline.ranks[place].rank));
  }
  limit.hosts.assign(hosts.begin(), hosts.end());
  return limit;
}

Stragglers slow_links(const Timeline& timeline) {
  Stragglers slow;
  for (const record::Finding& finding : timeline.job.value().network_findings) {
    if (finding.kind != "slow_link") continue;
    slow.least_ratio = std::fmin(slow.least_ratio, finding.figures.at("of_typical_ratio"));
    for (std::size_t place = 0; place < timeline.ranks.size(); ++place) {
      if (std::ranges::count(finding.hosts, timeline.ranks[place].host) > 0) slow.places.push_back(place);
    }
  }
  if (!slow.places.empty()) slow.mended[Resource::network] = slow.least_ratio;
  return slow;
}

void add_slow_devices(const Timeline& timeline, const Stragglers& slow,
                      std::vector<record::Finding>& findings) {
  const double typical =
      record::typical_of(Measure::cost, base::each(timeline.means, &record::StepCosts::compute_seconds));
  for (const std::size_t place : slow.places) {
    const record::RankRow& rank = timeline.ranks[place];
    const double own = timeline.means[place].compute_seconds;
    const bool is_gpu = timeline.job.value().on_gpus;
    const std::string why = is_gpu && timeline.telemetry && !timeline.job.value().sampled
                                ? " " + timeline.telemetry->sentence(static_cast<std::size_t>(rank.rank))
                                : "";
    findings.push_back(
        {.kind = "slow_gpu",
         .severity =
             is_gpu && typical / own >= threshold::kSoundGpu ? record::Severity::info : record::Severity::warn,
         .text = fmt::format(
             "On batches of the same size, rank {} computes at only {} of the median rank's speed{}.{}",
             rank.rank, base::format_ratio(typical / own),
             rank.host.empty() ? "" : ", on " + (is_gpu ? record::gpu_label(rank) : "the CPUs of " + rank.host),
             why),
         .hosts = limit_at(timeline, Resource::gpu, {place}).hosts,
         .device = rank.gpu_uuid,
         .part = is_gpu ? record::Part::gpu : record::Part::cpu,
         .scope = rank.host.empty()       ? record::Scope::job
                  : rank.gpu_uuid.empty() ? record::Scope::host
                                          : record::Scope::device,
         .ranks = {static_cast<int>(rank.rank)},
         .figures = {
             {"of_typical_ratio", typical / own}, {"compute_seconds", own}, {"typical_seconds", typical}}});
  }
}

}  // namespace

std::size_t kind_of(const Timeline& timeline, std::size_t rank) {
  if (!timeline.schedule) return 0;
  return 2 * timeline.schedule->stage_of[rank] + (timeline.job.value().ranks[rank].mean.batches > 0 ? 1 : 0);
}

double job_cost(const Timeline& timeline, Resource cause, std::size_t rank, std::size_t step) {
  const JobRank& own = timeline.job.value().ranks[rank];
  const JobStep& costs = own.steps[step];
  const auto workers = static_cast<double>(std::max<std::size_t>(own.workers, 1));
  switch (cause) {
    case Resource::storage:
      return costs.fetch.storage / workers;
    case Resource::cpu:
      return (costs.fetch.cpu + costs.fetch.queue) / workers + costs.handover + costs.cpu_wait +
             costs.restart_cpu;
    case Resource::loader:
      return costs.fetch.other / workers + costs.restart_other;
    case Resource::host:
      return costs.process();
    case Resource::checkpoint:
      return own.long_run_checkpoint;
    case Resource::imbalance:
      return timeline.steps[rank][step].compute_seconds + costs.uneven;
    default:
      return timeline.steps[rank][step].compute_seconds;
  }
}

Stragglers stragglers_of(const Timeline& timeline, Resource cause) {
  const RealJob& job = timeline.job.value();
  if (cause == Resource::network) return slow_links(timeline);
  const std::size_t steps = timeline.steps.front().size();
  const bool of_compute = cause == Resource::gpu || cause == Resource::imbalance;
  const bool few = std::ssize(timeline.steps.front()) < threshold::kLeastStepsForHost;
  if ((few && (!job.sampled || std::ssize(timeline.steps.front()) < threshold::kLeastSteps)) ||
      (of_compute && (!job.doubt_about_compute.empty() || !job.knows_shapes)))
    return {};
  const std::vector<double> to_size = to_typical_size(timeline, cause);
  std::vector<std::vector<double>> costs(job.ranks.size(), std::vector<double>(steps));
  for (std::size_t rank = 0; rank < costs.size(); ++rank) {
    for (std::size_t step = 0; step < steps; ++step)
      costs[rank][step] = job_cost(timeline, cause, rank, step) * to_size[rank];
  }
  const std::vector<double> means = base::each(costs, [](const auto& own) { return base::mean(own); });
  const std::vector<std::size_t> peers = typical_peers(timeline, cause, means);
  const double line = slow_line(of_compute ? Resource::gpu : cause);

  Stragglers slow;
  slow.speeds.assign(costs.size(), 1);
  for (std::size_t rank = 0; rank < costs.size(); ++rank) {
    const double typical = means.at(peers[rank]);
    const std::vector<double>& peer = costs[peers[rank]];
    const double least_excess = threshold::kHostExcess * (of_compute ? typical : timeline.whole_step());
    const double ratio = typical / means[rank];
    if (!(ratio < line) || means[rank] - typical < least_excess) continue;
    // Step by step, so that what all ranks share, such as an epoch's start, is no noise.
    std::vector<double> excess = costs[rank];
    for (std::size_t step = 0; step < steps; ++step) excess[step] -= peer[step];
    const bool steadily = base::mean(excess) > threshold::kHostStandardErrors * base::standard_error(excess);
    if (!steadily && ratio * threshold::kOnlyHere > 1) continue;
    if (few && std::ranges::min(excess) < least_excess) continue;
    slow.places.push_back(rank);
    slow.least_ratio = std::fmin(slow.least_ratio, ratio);
    slow.speeds[rank] = ratio;
  }
  if (of_compute) {
    slow.mended = Scale().without(cause);
  } else {
    slow.mended.by_rank[cause] = slow.speeds;
  }
  return slow;
}

record::Limit job_limit(const Timeline& timeline, const QueueModel& model, Resource cause) {
  const Stragglers slow = stragglers_of(timeline, cause);
  if (slow.places.empty() ||
      (cause == Resource::imbalance && timeline.schedule && kind_of_imbalance(timeline) != "batches"))
    return limit_at(timeline, cause, {});
  if (cause == Resource::network)
    return {.limiter = cause, .hosts = limit_at(timeline, cause, slow.places).hosts};
  const Scale alone = Scale().only(cause);
  const double now = model.step_seconds(alone);
  const double stall = now - model.step_seconds(alone.without(cause));
  const bool explains = cause == Resource::checkpoint ||
                        now - model.step_seconds(slow.mended.only(cause)) >= threshold::kMainPart * stall ||
                        slow.least_ratio * threshold::kHiddenSlowHost < 1;
  return limit_at(timeline, cause, explains ? slow.places : std::vector<std::size_t>{});
}

bool given_more_prep(const Timeline& timeline, const std::vector<std::size_t>& places) {
  return std::ranges::all_of(
      places, [&](std::size_t place) { return timeline.job.value().ranks[place].given_more_prep; });
}

bool cached_elsewhere(const Timeline& timeline, const std::vector<std::size_t>& places) {
  const std::vector<JobRank>& ranks = timeline.job.value().ranks;
  const double typical = record::typical_of(Measure::cost, base::each(ranks, &JobRank::uncached_bytes));
  return std::ranges::all_of(places, [&](std::size_t place) {
    return typical < threshold::kCachedElsewhere * ranks[place].uncached_bytes;
  });
}

void add_job_findings(const Timeline& timeline, const QueueModel& model,
                      std::vector<record::Finding>& findings) {
  add_slow_devices(timeline, stragglers_of(timeline, Resource::gpu), findings);
  const std::vector<record::Finding>& network = timeline.job.value().network_findings;
  findings.insert(findings.end(), network.begin(), network.end());
  for (const Resource cause : {Resource::storage, Resource::cpu}) {
    const Stragglers slow = stragglers_of(timeline, cause);
    if (cause == Resource::cpu && given_more_prep(timeline, slow.places)) continue;
    // A host that costs the job nothing may only have lost a little to its neighbours, so it must be far off.
    const bool costs = model.step_seconds() > threshold::kHostGain * model.step_seconds(slow.mended);
    if (slow.places.empty() || job_limit(timeline, model, cause).hosts.empty() ||
        !(costs || slow.least_ratio * threshold::kHiddenSlowHost < 1))
      continue;
    const record::Limit where = limit_at(timeline, cause, slow.places);
    const bool reads = cause == Resource::storage;
    const bool uncached = reads && cached_elsewhere(timeline, slow.places);
    const std::string how = slow.least_ratio * threshold::kOnlyHere < 1
                                ? fmt::format("over {} times", threshold::kOnlyHere)
                                : fmt::format("{:.1f} times", 1 / slow.least_ratio);
    findings.push_back(
        {.kind = uncached ? "uncached_reads" : "slow_" + name_of(cause),
         .severity = record::Severity::warn,
         .text = fmt::format(
             "{} on {} ({}) takes {}{} as long as on the median rank. {}", reads ? "Reading" : "Prep",
             base::host_list(where.hosts), base::rank_list(where.ranks), slow.places.size() > 1 ? "up to " : "",
             how,
             uncached ? "The others find their data in the page cache, so its storage need not be at fault."
                      : other_explanation(timeline, cause, where.hosts)),
         .hosts = where.hosts,
         .part = uncached ? record::Part::memory
                 : reads  ? record::Part::storage
                          : record::Part::cpu,
         .scope = record::Scope::host,
         .ranks = where.ranks,
         .figures = {{"of_typical_ratio", slow.least_ratio}}});
  }
}

}  // namespace stallmap::attribution
