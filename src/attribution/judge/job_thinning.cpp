#include "attribution/judge/job_thinning.hpp"

#include <algorithm>
#include <set>

#include "attribution/judge/job_hosts.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

std::size_t largest(const std::vector<double>& values) {
  return static_cast<std::size_t>(std::ranges::max_element(values) - values.begin());
}

std::vector<std::size_t> chosen_ranks(const Timeline& timeline, const Meeting& meeting) {
  const std::size_t count = timeline.ranks.size();
  const auto most = static_cast<std::size_t>(threshold::kMostReplayedRanks);
  const bool all = count <= most || timeline.schedule;
  std::set<std::size_t> chosen;
  for (std::size_t rank = 0; rank < count; rank += all ? 1 : count / (most / 4)) chosen.insert(rank);
  if (all) return {chosen.begin(), chosen.end()};
  for (const Meeting::Step& step : meeting.steps) chosen.insert(step.last);
  for (const Resource cause : record::kCauses) {
    if (cause == Resource::network) continue;
    std::vector<double> sums(count);
    std::vector<double> costs(count);
    for (std::size_t step = 0; step < timeline.steps.front().size(); ++step) {
      for (std::size_t rank = 0; rank < count; ++rank)
        sums[rank] += costs[rank] = job_cost(timeline, cause, rank, step);
      chosen.insert(largest(costs));
    }
    for (std::size_t taken = 0; taken < most / 64; ++taken) {
      chosen.insert(largest(sums));
      sums[largest(sums)] = -1;
    }
  }
  return {chosen.begin(), chosen.end()};
}

std::shared_ptr<const Meeting> among(const Meeting& whole, const std::vector<std::size_t>& ranks) {
  Meeting meeting{.computes = {}, .steps = whole.steps};
  for (std::size_t step = 0; step < whole.steps.size(); ++step) {
    for (const std::size_t rank : ranks) meeting.computes.push_back(whole.compute(step, rank));
  }
  return std::make_shared<const Meeting>(std::move(meeting));
}

}  // namespace

std::pair<std::shared_ptr<const JobRanks>, std::shared_ptr<const Meeting>> ranks_to_replay(
    const Timeline& timeline, const std::shared_ptr<const Meeting>& meeting) {
  const RealJob& whole = timeline.job.value();
  auto job = std::make_shared<JobRanks>();
  job->places = chosen_ranks(timeline, *meeting);
  job->rare = whole.rare;
  job->buckets = whole.buckets;
  job->bandwidth_bound = whole.bandwidth_bound;
  for (const std::size_t rank : job->places) {
    job->ranks.push_back(whole.ranks[rank]);
    job->compute.push_back(timeline.means[rank].compute_seconds);
    // A schedule has it where it falls.
    for (JobStep& step : job->ranks.back().steps) step.uneven = timeline.schedule ? 0 : step.uneven;
  }
  for (const Resource cause : record::kCauses) {
    const auto has_it = [&](const JobRank& rank) {
      return (cause == Resource::imbalance && timeline.schedule) ||
             (cause == Resource::loader && rank.mean.fetch.other > 0) ||
             (cause == Resource::checkpoint && whole.rare.checkpoint > 0) ||
             std::ranges::any_of(rank.steps, [&](const JobStep& step) { return step.delays()[cause] > 0; });
    };
    if (is_hardware(cause) || std::ranges::any_of(job->ranks, has_it)) job->causes.push_back(cause);
  }
  return {job, job->places.size() == timeline.ranks.size() ? meeting : among(*meeting, job->places)};
}

}  // namespace stallmap::attribution
