#pragma once

#include "core/diagnosis.hpp"
#include "core/record.hpp"

namespace stallmap::diagnose {

/// The rates, shares, limiter and what-ifs of a record of `run`.
core::Diagnosis diagnose_run(const core::RunRecord& record);

}  // namespace stallmap::diagnose
