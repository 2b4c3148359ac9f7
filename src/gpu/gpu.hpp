#pragma once

// All that other folders may use of this one.
#include "gpu/job.hpp"
#include "gpu/judge.hpp"
#include "gpu/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::gpu {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::gpu
