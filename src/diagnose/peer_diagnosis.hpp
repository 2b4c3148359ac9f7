#pragma once

#include "core/diagnosis.hpp"

namespace stallmap::diagnose {

core::Diagnosis diagnose_peer(const core::RunRecord& record);

}  // namespace stallmap::diagnose
