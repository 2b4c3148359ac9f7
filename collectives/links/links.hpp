#pragma once

// All that other folders may use of this one.
#include "collectives/links/job.hpp"
#include "collectives/links/judge.hpp"
#include "collectives/links/judge/faults.hpp"
#include "collectives/links/judge/gpu_paths.hpp"
#include "collectives/links/judge/health.hpp"
#include "collectives/links/judge/ports.hpp"
#include "collectives/links/judge/transfers.hpp"
#include "collectives/links/judge/wording.hpp"
#include "collectives/links/pair_timing.hpp"
#include "collectives/links/pass.hpp"
#include "collectives/links/port_watch.hpp"
#include "collectives/links/rails.hpp"
#include "collectives/links/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::links {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::links
