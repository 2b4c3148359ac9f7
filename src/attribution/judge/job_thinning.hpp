#pragma once

#include <memory>
#include <utility>

#include "attribution/job_replay.hpp"
#include "attribution/meeting.hpp"

namespace stallmap::attribution {

/// The ranks of a real job to replay, and their meeting. A step ends with its last rank, so in a large job
/// those stand for all that came last, or would if a stall were gone, with an even sample of the rest.
std::pair<std::shared_ptr<const JobRanks>, std::shared_ptr<const Meeting>> ranks_to_replay(
    const Timeline& timeline, const std::shared_ptr<const Meeting>& meeting);

}  // namespace stallmap::attribution
