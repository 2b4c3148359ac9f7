#pragma once

#include "attribution/evidence.hpp"
#include "watch/judge/blocked.hpp"
#include "watch/judge/selection.hpp"

namespace stallmap::watch {

/// The selection must have no obstacle.
attribution::Evidence evidence_from(const record::RunRecord& record, const Selection& selection);

/// One step by cause. `compute` gets what of the time before the forward pass is too much for the batch's copy.
attribution::JobStep job_step(const Costs& step, const Blocked& blocked, bool on_gpu, double& compute);

/// Whether in most steps the GPUs had run out of work when the backward pass had been launched.
bool launch_bound(const Selection& selection);

}  // namespace stallmap::watch
