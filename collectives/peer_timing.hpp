#pragma once

#include "core/peer_rows.hpp"
#include "core/workers.hpp"
#include "device/copier.hpp"

namespace stallmap::collectives {

/// Repeats a lane's transfer for about `duration`, or longer if it takes that to get three samples, and fills
/// in the row's times and counts. A lane that has its link to itself may end sooner. One that competes stays
/// busy throughout, and is timed only in the middle, when its rivals on other ranks are surely running too.
void time_lane(device::Lane& lane, core::Seconds duration, const core::Workers::StopFlag& stop,
               core::CopyRow& row);

}  // namespace stallmap::collectives
