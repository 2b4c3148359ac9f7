#pragma once

#include <optional>

#include "core/diagnosis.hpp"
#include "diagnose/collective_evidence.hpp"

namespace stallmap::diagnose {

/// The first loop with wrong data, and the ranks that received it. Nothing if all was right.
std::optional<core::Finding> wrong_data(const SweepLayout& layout, const std::vector<TimedLoop>& loops);

}  // namespace stallmap::diagnose
