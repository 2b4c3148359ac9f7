#include <fmt/format.h>

#include "base/text.hpp"
#include "output/exports.hpp"

namespace stallmap::output {
namespace {

/// A spreadsheet evaluates a cell that starts with one of =+-@, quoted or not, unless an apostrophe comes
/// first. Where the list separator is a semicolon, a cell also starts after each of those.
std::string text_cell(const std::string& text) {
  std::string cell = "\"";
  bool may_start = true;
  bool first = true;
  for (const char letter : base::printable(text)) {
    if (may_start && std::string_view("=+-@").find(letter) != std::string_view::npos) cell += '\'';
    cell += letter == '"' ? "\"\"" : std::string(1, letter);
    first = first && letter == ' ';
    may_start = first || letter == ';' || letter == '\n' || (may_start && letter == '"');
  }
  return text.empty() ? "" : cell + '"';
}

std::string cell(const std::string& text) {
  return text_cell(text);
}
std::string cell(double number) {
  return std::isfinite(number) ? fmt::format("{}", number) : "";
}
std::string cell(std::int64_t number) {
  return number == -1 ? "" : fmt::format("{}", number);
}

}  // namespace

std::string csv(const record::Table& table) {
  std::vector<std::string> names;
  for (const record::Column& column : table.columns) {
    const bool plain =
        column.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
    names.push_back(plain ? column.name : text_cell(column.name));
  }
  std::string text = base::join(names, ",") + "\n";
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (const record::Column& column : table.columns) {
      text += std::visit([&](const auto& values) { return cell(values[row]); }, column.values);
      text += &column == &table.columns.back() ? '\n' : ',';
    }
  }
  return text;
}

}  // namespace stallmap::output
