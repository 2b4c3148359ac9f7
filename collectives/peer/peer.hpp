#pragma once

// All that other folders may use of this one.
#include "collectives/peer/job.hpp"
#include "collectives/peer/judge.hpp"
#include "collectives/peer/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::peer {

session::Feature feature();
void add_reference(record::Reference& reference);
/// What diagnose_inside_nodes() and its probes can give.
void add_shared_reference(record::Reference& reference);

}  // namespace stallmap::peer
