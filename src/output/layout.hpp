#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "record/diagnosis.hpp"

namespace stallmap::output {

inline constexpr const char* kSimulatedNotice = "SIMULATED GPUs: no figure below is a measurement.\n";

/// Rows of cells in columns two spaces apart. `alignment` has a '<' or a '>' for each column. A column with no
/// text is left out, and a row may be short.
std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

/// Both are empty for NaN.
std::string number_text(double value);
std::string gigabytes(double bytes);

}  // namespace stallmap::output
