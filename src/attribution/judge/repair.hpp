#pragma once

#include "attribution/evidence.hpp"
#include "attribution/replay.hpp"

namespace stallmap::attribution {

/// `scale`, with whatever is slow on these hosts made as fast as on the typical one.
Scale repaired(const Evidence& evidence, const QueueModel& model, const std::vector<std::string>& hosts,
               Scale scale = {});

}  // namespace stallmap::attribution
