#pragma once

#include "core/diagnosis.hpp"

namespace stallmap::diagnose {

/// The results, the roofline and the slow parts in a record of `gpu`.
core::Diagnosis diagnose_gpu(const core::RunRecord& record);

}  // namespace stallmap::diagnose
