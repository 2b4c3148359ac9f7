#pragma once

#include "options/settings.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::import {

/// The scene of a hang, from a folder of dumps.
record::RunRecord read_dumps(const std::string& path, const options::Settings& settings);
record::Diagnosis diagnose_dumps(const record::RunRecord& record);

}  // namespace stallmap::import
