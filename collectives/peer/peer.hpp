#pragma once

// All that other folders may use of this one.
#include "collectives/peer/job.hpp"
#include "collectives/peer/judge.hpp"
#include "collectives/peer/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::peer {

session::Feature feature();

}  // namespace stallmap::peer
