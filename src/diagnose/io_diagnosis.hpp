#pragma once

#include "core/diagnosis.hpp"

namespace stallmap::diagnose {

core::Diagnosis diagnose_io(const core::RunRecord& record);
core::Diagnosis diagnose_meta(const core::RunRecord& record);

}  // namespace stallmap::diagnose
