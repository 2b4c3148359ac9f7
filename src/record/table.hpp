#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace stallmap::record {

using Values = std::variant<std::vector<std::int64_t>, std::vector<double>, std::vector<std::string>>;

/// A column describes itself, so that writers and printers need know nothing about the probe that made it.
struct Column {
  std::string name;
  std::string units;
  std::string description;
  Values values;

  [[nodiscard]] std::size_t size() const;
};

/// Columns of equal length. A number that was not measured is NaN, or -1 in an integer column.
struct Table {
  std::string description;
  std::vector<Column> columns;

  [[nodiscard]] std::size_t rows() const { return columns.empty() ? 0 : columns.front().size(); }
  /// Null if there is no such column.
  [[nodiscard]] const Column* find(std::string_view name) const;
  /// Throws if there is no such column, or if it holds another type than `like`.
  [[nodiscard]] const Column& column(std::string_view name, const Values& like) const;
  /// A cell as text; empty if there is no such column.
  [[nodiscard]] std::string text_at(std::string_view name, std::size_t row) const;
  /// Adds the rows of a table with the same columns.
  void append(const Table& more);
};

/// The base of every row. It takes the first place in a list of bare values, which therefore does not compile:
/// rows are filled by name, so that a new column cannot shift a value into its neighbour.
struct ByName {
  auto operator<=>(const ByName&) const = default;
};

/// Ties a member of a row struct to its column. A row struct lists these in a static `fields()`, and says
/// what a row is in a static `kDescription`.
template <class Row>
struct Field {
  const char* name;
  const char* units;
  const char* description;
  std::variant<std::int64_t Row::*, double Row::*, std::string Row::*> member;
};

template <class Row>
Table to_table(const std::vector<Row>& rows) {
  Table table{Row::kDescription, {}};
  for (const Field<Row>& field : Row::fields()) {
    const auto collect = [&]<class Value>(Value Row::*member) -> Values {
      std::vector<Value> values;
      values.reserve(rows.size());
      for (const Row& row : rows) values.push_back(row.*member);
      return values;
    };
    table.columns.push_back({field.name, field.units, field.description, std::visit(collect, field.member)});
  }
  return table;
}

/// What stands for a value that was not measured.
template <class Value>
Value unmeasured() {
  if constexpr (std::is_floating_point_v<Value>) return NAN;
  if constexpr (std::is_integral_v<Value>) return -1;
  return {};
}

/// Columns that `Row` does not know are ignored, and those that the table lacks read as not measured, so that
/// a new column leaves older files readable. A table with no columns gives no rows.
template <class Row>
std::vector<Row> from_table(const Table& table) {
  std::vector<Row> rows(table.rows());
  if (rows.empty()) return rows;
  for (const Field<Row>& field : Row::fields()) {
    const auto spread = [&]<class Value>(Value Row::*member) {
      if (table.find(field.name) == nullptr) {
        for (Row& row : rows) row.*member = unmeasured<Value>();
        return;
      }
      const auto& values = std::get<std::vector<Value>>(table.column(field.name, std::vector<Value>{}).values);
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i].*member = values.at(i);
    };
    std::visit(spread, field.member);
  }
  return rows;
}

}  // namespace stallmap::record
