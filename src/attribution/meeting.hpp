#pragma once

#include <memory>
#include <vector>

#include "attribution/timeline.hpp"

namespace stallmap::attribution {

/// The end of every step, where all ranks wait for each other. A job that has a Schedule needs none.
struct Meeting {
  struct Step {
    std::size_t last = 0;  ///< the rank that waited least, and so came last
    double transfer = 0;   ///< its wait, which is the network's
    double typical_compute = 0;
  };

  std::vector<double> computes;  ///< by step, then rank
  std::vector<Step> steps;

  [[nodiscard]] double compute(std::size_t step, std::size_t rank) const {
    return computes[step * (computes.size() / steps.size()) + rank];
  }
};

std::shared_ptr<const Meeting> meeting_of(const Timeline& timeline);

}  // namespace stallmap::attribution
