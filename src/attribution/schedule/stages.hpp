#pragma once

#include "attribution/schedule/linking.hpp"
#include "attribution/timeline.hpp"

namespace stallmap::attribution {

/// Gives a real job's timeline the schedule of these steps, of which `sample` is one. Each rank's compute
/// becomes what its device would take for an even part of the work, and the rest its `uneven` time. `sizes` are
/// those of the batches, by rank and step; 0 where they are not known.
void add_schedule(std::vector<ScheduledStep> steps, const std::vector<RankStep>& sample, const Groups& groups,
                  const std::vector<std::vector<double>>& sizes, Timeline& timeline);

}  // namespace stallmap::attribution
