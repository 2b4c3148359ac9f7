#pragma once

#include "compare/comparable.hpp"
#include "options/command.hpp"
#include "session/feature.hpp"

namespace stallmap::compare {

options::OptionGroup threshold_options();
void store_thresholds(record::RunRecord& record, const options::Settings& settings);

/// Of a results file, or of all complete ones in a folder but `except`, in the order of their start.
Comparable load_comparable(const session::Features& features, const std::string& path,
                           const std::string& except = "", bool as_baseline = false);

}  // namespace stallmap::compare
