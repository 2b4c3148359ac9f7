#pragma once

#include <memory>
#include <utility>

#include "attribution/job_replay.hpp"
#include "attribution/meetings.hpp"

namespace stallmap::attribution {

/// The ranks of a real job to replay, and their meetings. A step ends with its last rank, so in a large job
/// those stand for all that came last, or would if a stall were gone, with an even sample of the rest.
std::pair<std::shared_ptr<const JobRanks>, Meetings> ranks_to_replay(const Timeline& timeline,
                                                                     const Meetings& meetings);

}  // namespace stallmap::attribution
