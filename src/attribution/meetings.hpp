#pragma once

#include <memory>
#include <vector>

#include "attribution/timeline.hpp"

namespace stallmap::attribution {

/// A point in every step at which some ranks wait for each other, with what it depends on.
struct Meeting {
  struct Step {
    std::size_t last = 0;  ///< the member that waited least, and so came last
    double transfer = 0;   ///< its wait, which is the network's
    /// Over the like meetings.
    double typical_compute = 0;
    double typical_transfer = 0;
  };

  std::vector<std::size_t> ranks;  ///< of its members, in rising order
  /// By member: the meeting that it was in before. One that is not earlier in the list is of the step before.
  std::vector<std::size_t> before;
  std::vector<Arrival> arrivals;  ///< by step, then member
  std::vector<Step> steps;

  [[nodiscard]] const Arrival& arrival(std::size_t step, std::size_t member) const {
    return arrivals[step * ranks.size() + member];
  }
};

using Meetings = std::shared_ptr<const std::vector<Meeting>>;

/// The timeline's collectives, in order. Compute that follows a rank's last one ends in a meeting of that rank
/// alone.
Meetings meetings_of(const Timeline& timeline);

}  // namespace stallmap::attribution
