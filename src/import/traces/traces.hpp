#pragma once

#include "options/settings.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::import {

/// A record like that of `watch`, from a trace or a folder of one for each rank.
record::RunRecord read_traces(const std::string& path, const options::Settings& settings);

record::Diagnosis diagnose_traces(const record::RunRecord& record);
std::string traces_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

}  // namespace stallmap::import
