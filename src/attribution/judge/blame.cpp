#include <algorithm>
#include <map>

#include "attribution/judge/job_hosts.hpp"
#include "attribution/judge/shares.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"
#include "record/outliers.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;
using record::StepCosts;

/// Seconds that the other ranks waited in one step, by the rank at their origin and what held that up.
using Charges = std::map<std::pair<std::size_t, Resource>, double>;

/// By cause: what a real job's rank lost in a step beyond the typical one of its kind.
class Excess {
 public:
  Excess(const Timeline& timeline, std::size_t step) : timeline_(&timeline), step_(step) {
    std::map<std::size_t, std::vector<record::ByResource<double>>> kinds;
    for (std::size_t rank = 0; rank < timeline.ranks.size(); ++rank)
      kinds[kind_of(timeline, rank)].push_back(timeline.job.value().ranks[rank].steps[step].delays());
    for (const auto& [kind, all] : kinds) {
      for (const Resource cause : record::kCauses) {
        usual_[kind][cause] = record::typical_of(
            record::Measure::cost, base::each(all, [&](const auto& delays) { return delays[cause]; }));
      }
    }
  }

  [[nodiscard]] record::ByResource<double> of(std::size_t rank) const {
    record::ByResource<double> more = timeline_->job.value().ranks[rank].steps[step_].delays();
    for (const Resource cause : record::kCauses)
      more[cause] = std::max(more[cause] - usual_.at(kind_of(*timeline_, rank))[cause], 0.0);
    return more;
  }

 private:
  const Timeline* timeline_;
  std::size_t step_;
  std::map<std::size_t, record::ByResource<double>> usual_;
};

struct Delay {
  double seconds = 0;
  std::optional<Resource> cause{};
};

/// What the last rank lost by itself on its way to the meeting.
Delay delay_before(const Timeline& timeline, const Meeting::Step& met, std::size_t step) {
  const StepCosts& own = timeline.steps[met.last][step];
  if (timeline.job) {
    record::ByResource<double> more = Excess(timeline, step).of(met.last);
    more[Resource::gpu] = std::max(own.compute_seconds - met.typical_compute, 0.0);
    Delay delay;
    for (const Resource cause : record::kCauses) {
      delay.seconds += more[cause];
      if (!delay.cause || more[cause] > more[*delay.cause]) delay.cause = cause;
    }
    return delay;
  }
  const double on_gpu = own.compute_seconds - met.typical_compute + own.copy_wait_seconds;
  Delay delay{.seconds = own.data_wait_seconds + std::max(on_gpu, 0.0)};
  if (on_gpu > own.data_wait_seconds) {
    delay.cause = Resource::gpu;
  } else if (timeline.sees_loader) {
    const bool starved = timeline.starved_seconds(met.last) > 0 &&
                         own.starved_seconds / timeline.loaders[met.last].prep_threads >
                             threshold::kMainPart * own.data_wait_seconds;
    delay.cause = starved ? Resource::storage : Resource::cpu;
  }
  return delay;
}

std::vector<Charges> charges_at(const Timeline& timeline, const Meeting& meeting) {
  std::vector<Charges> all(meeting.steps.size());
  const auto victims = static_cast<double>(timeline.ranks.size() - 1);
  for (std::size_t step = 0; step < all.size() && victims > 0; ++step) {
    const Meeting::Step& met = meeting.steps[step];
    double wait = 0;
    for (const auto& own : timeline.steps) wait += (own[step].reduce_wait_seconds - met.transfer) / victims;
    const Delay delay = delay_before(timeline, met, step);
    // Ranks leave a collective at different moments even if they came together, so this may be less.
    if (delay.cause) all[step][{met.last, *delay.cause}] = std::min(wait, delay.seconds);
  }
  return all;
}

std::vector<Charges> charges_along(const Timeline& timeline, const Schedule& schedule) {
  std::vector<Charges> all(schedule.steps.size());
  std::map<std::size_t, Excess> excesses;
  for (const Stretch& stretch : schedule.critical_path(timeline.job.value())) {
    const auto more = excesses.try_emplace(stretch.step, timeline, stretch.step).first->second.of(stretch.rank);
    for (const Resource cause : record::kCauses) {
      all[stretch.step][{stretch.rank, cause}] += cause == Resource::gpu ? stretch.device
                                                  : cause == Resource::imbalance
                                                      ? 0
                                                      : stretch.delay_share * more[cause];
    }
  }
  return all;
}

}  // namespace

std::vector<record::Blame> blame(const Timeline& timeline, const Meeting& meeting) {
  const std::size_t steps = timeline.steps.front().size();
  const std::vector<Charges> all =
      timeline.schedule ? charges_along(timeline, *timeline.schedule) : charges_at(timeline, meeting);
  std::map<std::pair<std::string, Resource>, record::Blame> totals;
  for (std::size_t step = 0; step < steps; ++step) {
    std::map<std::pair<std::string, Resource>, double> by_host;
    for (const auto& [origin, seconds] : all[step]) {
      if (seconds > threshold::kLeastBlame * timeline.steps[origin.first][step].step_seconds)
        by_host[{timeline.ranks[origin.first].host, origin.second}] += seconds;
    }
    for (const auto& [origin, seconds] : by_host) {
      record::Blame& total =
          totals.try_emplace(origin, record::Blame{.host = origin.first, .cause = origin.second}).first->second;
      ++total.steps;
      total.seconds_per_step += seconds / static_cast<double>(steps);
    }
  }
  std::vector<record::Blame> rows;
  rows.reserve(totals.size());
  for (const auto& entry : totals) rows.push_back(entry.second);
  std::ranges::stable_sort(rows, std::greater(), &record::Blame::seconds_per_step);
  return rows;
}

}  // namespace stallmap::attribution
