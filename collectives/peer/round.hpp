#pragma once

#include "base/workers.hpp"
#include "collectives/peer/plan.hpp"
#include "collectives/peer/rows.hpp"
#include "device/copier.hpp"

namespace stallmap::peer {

/// Collective. Blanks the inboxes, runs the flows at once for about `duration`, and checks every inbox where it
/// lies. Returns a row for each flow that this rank drove. Wrong data is a MeasurementError that names the
/// pair.
std::vector<CopyRow> run_round(world::World& world, const std::shared_ptr<const GpuSet>& gpu_set,
                               const Round& round, base::Bytes size, base::Seconds duration);

/// Repeats a lane's transfer for about `duration`, or longer if it takes that to get three samples, and fills
/// in the row's times and counts. A lane that has its link to itself may end sooner. One that competes stays
/// busy throughout, and is timed only in the middle, when its rivals on other ranks are surely running too.
void time_lane(device::Lane& lane, base::Seconds duration, const base::Workers::StopFlag& stop, CopyRow& row);

}  // namespace stallmap::peer
