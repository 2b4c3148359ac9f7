#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stallmap::report {

/// Rows of cells in columns two spaces apart. `alignment` has a '<' or a '>' for each column. A column with no
/// text is left out, and a row may be short.
std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace stallmap::report
