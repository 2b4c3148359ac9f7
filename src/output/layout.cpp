#include "output/layout.hpp"

#include <algorithm>

namespace stallmap::output {

std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths.at(column) = std::max(widths.at(column), row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += "  " + (alignment[column] == '>' ? padding + row[column] : row[column] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string number_text(double value) {
  return std::isnan(value) ? "" : base::format_number(value);
}

std::string gigabytes(double bytes) {
  return number_text(bytes / 1e9);
}

}  // namespace stallmap::output
