#pragma once

// All that other folders may use of this one.
#include "collectives/sweep/judge.hpp"
#include "collectives/sweep/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::sweep {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::sweep
