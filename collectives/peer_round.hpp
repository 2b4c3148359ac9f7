#pragma once

#include "collectives/peer_plan.hpp"

namespace stallmap::collectives {

/// Collective. Blanks the inboxes, runs the flows at once for about `duration`, and checks every inbox where it
/// lies. Returns a row for each flow that this rank drove. Wrong data is a MeasurementError that names the
/// pair.
std::vector<core::CopyRow> run_round(world::World& world, const std::shared_ptr<const PeerRig>& rig,
                                     const Round& round, core::Bytes size, core::Seconds duration);

}  // namespace stallmap::collectives
