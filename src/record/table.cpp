#include "record/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace stallmap::record {

std::size_t Column::size() const {
  return std::visit([](const auto& list) { return list.size(); }, values);
}

const Column* Table::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

const Column& Table::column(std::string_view name, const Values& like) const {
  if (const Column* found = find(name); found != nullptr && found->values.index() == like.index())
    return *found;
  throw base::UsageError(fmt::format("a table lacks its column '{}', or holds the wrong type there", name));
}

void Table::append(const Table& more) {
  for (Column& own : columns) {
    const auto extend = [&]<class List>(List& list) {
      const auto& added = std::get<List>(more.column(own.name, own.values).values);
      list.insert(list.end(), added.begin(), added.end());
    };
    std::visit(extend, own.values);
  }
}

std::string Table::text_at(std::string_view name, std::size_t row) const {
  const Column* found = find(name);
  return found == nullptr
             ? ""
             : std::visit([&](const auto& values) { return fmt::format("{}", values[row]); }, found->values);
}

void add_column(Table& table, const AnyField& field, std::span<const ByName* const> rows) {
  const auto collect = [&]<class Value>(Value ByName::*member) -> Values {
    std::vector<Value> values;
    values.reserve(rows.size());
    for (const ByName* row : rows) values.push_back(row->*member);
    return values;
  };
  table.columns.push_back({field.name, field.units, field.description, std::visit(collect, field.member)});
}

void read_column(const Table& table, const AnyField& field, std::span<ByName* const> rows) {
  const auto spread = [&]<class Value>(Value ByName::*member) {
    if (table.find(field.name) == nullptr) {
      for (ByName* row : rows) row->*member = unmeasured<Value>();
      return;
    }
    const auto& values = std::get<std::vector<Value>>(table.column(field.name, std::vector<Value>{}).values);
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i]->*member = values.at(i);
  };
  std::visit(spread, field.member);
}

}  // namespace stallmap::record
