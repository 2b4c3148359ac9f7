#pragma once

#include "attribution/evidence.hpp"
#include "watch/judge/selection.hpp"

namespace stallmap::watch {

/// The selection must have no obstacle.
attribution::Evidence evidence_from(const record::RunRecord& record, const Selection& selection);

/// Whether in most steps the GPUs had run out of work when the backward pass had been launched.
bool launch_bound(const Selection& selection);

}  // namespace stallmap::watch
