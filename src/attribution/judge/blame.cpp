#include <algorithm>
#include <map>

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

class Tracer {
 public:
  Tracer(const Timeline& timeline, const std::vector<Meeting>& meetings)
      : timeline_(&timeline), meetings_(&meetings), usual_(timeline.steps.front().size()) {
    for (std::size_t step = 0; timeline.job && step < usual_.size(); ++step) {
      std::vector<record::ByResource<double>> all;
      for (const JobRank& rank : timeline.job->ranks) all.push_back(rank.steps[step].delays());
      for (const Resource cause : record::kCauses) {
        usual_[step].delays[cause] = record::typical_of(
            record::Measure::cost, base::each(all, [&](const auto& delays) { return delays[cause]; }));
      }
    }
    // Where all ranks meet at once, the others' wait already leaves out what they all lost.
    if (timeline.collectives.empty()) return;
    for (std::size_t step = 0; step < usual_.size(); ++step) {
      const auto typical = [&](const auto& get) {
        return record::typical_of(record::Measure::cost, base::each(timeline.steps, [&](const auto& own) {
                                    return std::invoke(get, own[step]);
                                  }));
      };
      usual_[step] = {.data_wait = typical(&StepCosts::data_wait_seconds),
                      .copy_wait = typical(&StepCosts::copy_wait_seconds)};
    }
  }

  /// Follows the last rank back from a meeting until the others' wait there is explained. What a slow transfer
  /// explains, or nothing does, is no host's.
  void trace(std::size_t origin, std::size_t first_step, Charges& charges) const {
    const Meeting& start = (*meetings_)[origin];
    const auto victims = static_cast<double>(start.ranks.size() - 1);
    const double weight = victims / static_cast<double>(timeline_->ranks.size() - 1);
    double wait = 0;
    for (std::size_t member = 0; member < start.ranks.size(); ++member)
      wait += (start.arrival(first_step, member).wait_seconds - start.steps[first_step].transfer) / victims;

    for (std::size_t at = origin, step = first_step; wait > 0;) {
      const Meeting& meeting = (*meetings_)[at];
      const std::size_t last = meeting.steps[step].last;
      const bool begins_step = meeting.before[last] >= at;
      const Delay delay = delay_before(meeting, step, begins_step);
      // Ranks leave a collective at different moments even if they came together, so this may be less.
      const double explained = std::min(wait, delay.seconds);
      if (delay.cause && explained > 0) charges[{meeting.ranks[last], *delay.cause}] += weight * explained;
      wait -= explained;

      if (begins_step && step == 0) return;
      if (begins_step) --step;
      at = meeting.before[last];
      const Meeting& earlier = (*meetings_)[at];
      // Nothing before a meeting of the same ranks can set them apart.
      if (step + 1 < first_step || (step < first_step && at <= origin) ||
          std::ranges::includes(earlier.ranks, start.ranks))
        return;
      wait -= std::max(earlier.steps[step].transfer - earlier.steps[step].typical_transfer, 0.0);
    }
  }

 private:
  struct Usual {
    double data_wait = 0;
    double copy_wait = 0;
    record::ByResource<double> delays{};  ///< of a real job
  };
  struct Delay {
    double seconds = 0;
    std::optional<Resource> cause{};
  };

  /// What the last rank lost by itself on its way to a meeting.
  [[nodiscard]] Delay delay_before(const Meeting& meeting, std::size_t step, bool begins_step) const {
    const Meeting::Step& met = meeting.steps[step];
    const std::size_t rank = meeting.ranks[met.last];
    if (timeline_->job) {
      record::ByResource<double> more = timeline_->job->ranks[rank].steps[step].delays();
      more[Resource::gpu] = meeting.arrival(step, met.last).compute_seconds - met.typical_compute;
      Delay delay;
      for (const Resource cause : record::kCauses) {
        more[cause] = std::max(more[cause] - usual_[step].delays[cause], 0.0);
        delay.seconds += more[cause];
        if (!delay.cause || more[cause] > more[*delay.cause]) delay.cause = cause;
      }
      return delay;
    }
    const StepCosts& own = timeline_->steps[rank][step];
    const double for_data = begins_step ? std::max(own.data_wait_seconds - usual_[step].data_wait, 0.0) : 0;
    const double on_gpu = meeting.arrival(step, met.last).compute_seconds - met.typical_compute +
                          (begins_step ? own.copy_wait_seconds - usual_[step].copy_wait : 0);
    Delay delay{.seconds = for_data + std::max(on_gpu, 0.0)};
    if (on_gpu > for_data) {
      delay.cause = Resource::gpu;
    } else if (timeline_->sees_loader) {
      const bool starved =
          timeline_->starved_seconds(rank) > 0 && own.starved_seconds / timeline_->loaders[rank].prep_threads >
                                                      threshold::kMainPart * own.data_wait_seconds;
      delay.cause = starved ? Resource::storage : Resource::cpu;
    }
    return delay;
  }

  const Timeline* timeline_;
  const std::vector<Meeting>* meetings_;
  std::vector<Usual> usual_;  ///< by step
};

}  // namespace

std::vector<record::Blame> blame(const Timeline& timeline, const std::vector<Meeting>& meetings) {
  const std::size_t steps = timeline.steps.front().size();
  const Tracer tracer(timeline, meetings);
  std::map<std::pair<std::string, Resource>, record::Blame> totals;
  for (std::size_t step = 0; step < steps; ++step) {
    Charges charges;
    for (std::size_t at = 0; at < meetings.size(); ++at) {
      if (meetings[at].ranks.size() > 1) tracer.trace(at, step, charges);
    }
    std::map<std::pair<std::string, Resource>, double> by_host;
    for (const auto& [origin, seconds] : charges) {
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
