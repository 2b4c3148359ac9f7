#pragma once

#include "core/collective_results.hpp"
#include "diagnose/collective_evidence.hpp"

namespace stallmap::diagnose {

/// One loop's row for the group of that colour, or with -1 for all groups together.
core::RateRow collective_rate(const SweepLayout& layout, const TimedLoop& timed, std::int64_t colour = -1);

/// A line through each series of three sizes or more.
std::vector<core::FitRow> fit_lines(const std::vector<core::RateRow>& rows);

}  // namespace stallmap::diagnose
