#include "attribution/meeting.hpp"

#include "record/outliers.hpp"

namespace stallmap::attribution {

std::shared_ptr<const Meeting> meeting_of(const Timeline& timeline) {
  auto meeting = std::make_shared<Meeting>();
  for (std::size_t step = 0; step < timeline.steps.front().size(); ++step) {
    std::size_t last = 0;
    for (std::size_t rank = 0; rank < timeline.steps.size(); ++rank) {
      meeting->computes.push_back(timeline.steps[rank][step].compute_seconds);
      if (timeline.steps[rank][step].reduce_wait_seconds < timeline.steps[last][step].reduce_wait_seconds)
        last = rank;
    }
    const auto end = meeting->computes.end();
    meeting->steps.push_back({.last = last,
                              .transfer = timeline.steps[last][step].reduce_wait_seconds,
                              .typical_compute = record::typical_of(record::Measure::cost,
                                                                    {end - std::ssize(timeline.steps), end})});
  }
  return meeting;
}

}  // namespace stallmap::attribution
