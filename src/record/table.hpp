#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <span>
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

/// A field of any row. Tables are made from these, and not by templates, which would be a tenth of the build.
struct AnyField {
  const char* name;
  const char* units;
  const char* description;
  std::variant<std::int64_t ByName::*, double ByName::*, std::string ByName::*> member;
};

/// Ties a member of a row struct to its column. A row struct lists these in a static `fields()`, and says
/// what a row is in a static `kDescription`.
template <class Row>
struct Field : AnyField {
  template <class Value, class Owner>
  Field(const char* its_name, const char* its_units, const char* its_description, Value Owner::*its_member)
      : AnyField{its_name, its_units, its_description,
                 static_cast<Value ByName::*>(static_cast<Value Row::*>(its_member))} {}
};

/// The rows must be of the type that the field is of.
void add_column(Table& table, const AnyField& field, std::span<const ByName* const> rows);
void read_column(const Table& table, const AnyField& field, std::span<ByName* const> rows);

template <class Row>
Table to_table(const std::vector<Row>& rows) {
  std::vector<const ByName*> each(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) each[i] = &rows[i];
  Table table{Row::kDescription, {}};
  for (const AnyField& field : Row::fields()) add_column(table, field, each);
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
  std::vector<ByName*> each(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) each[i] = &rows[i];
  for (const AnyField& field : Row::fields()) read_column(table, field, each);
  return rows;
}

}  // namespace stallmap::record
