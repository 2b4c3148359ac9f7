#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "record/diagnosis.hpp"

namespace stallmap::output {

inline constexpr const char* kSimulatedNotice = "SIMULATED GPUs: no figure below is a measurement.\n";

inline constexpr const char* kWhatToDo = "What to do: ";

/// Rows of cells in columns two spaces apart. `alignment` has a '<' or a '>' for each column. A column with no
/// text is left out, and a row may be short.
std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

/// The answer, what to do, and what the answer has no room for: a line each.
std::string lead_text(const record::Diagnosis& diagnosis);
/// The remedies that the lead does not give.
std::string remedies_text(const record::Diagnosis& diagnosis);

/// Both are empty for NaN.
std::string number_text(double value);
std::string rate_text(double bytes_per_s);

}  // namespace stallmap::output
