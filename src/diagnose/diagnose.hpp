#pragma once

#include "core/diagnosis.hpp"
#include "core/record.hpp"

namespace stallmap::diagnose {

/// All that can be concluded from a record, which may be that of a job that failed or was killed. Throws if the
/// record contradicts itself.
core::Diagnosis diagnose(const core::RunRecord& record);

}  // namespace stallmap::diagnose
