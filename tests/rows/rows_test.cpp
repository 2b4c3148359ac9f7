#include <gmock/gmock.h>

#include <set>

#include "every_row.inc"
#include "record/schema.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::record {
namespace {

/// A row type, with the type erased.
struct RowType {
  std::string name;
  std::size_t size;
  Table empty;
  /// To rows, and back to a table.
  Table (*through_rows)(const Table&);
};

std::vector<RowType> row_types() {
  std::vector<RowType> types;
  for_every_row([&]<class Row>(const char* name) {
    static_assert(std::is_base_of_v<ByName, Row>, "derive the row from record::ByName");
    types.push_back({name, sizeof(Row), to_table(std::vector<Row>{}),
                     [](const Table& table) { return to_table(from_table<Row>(table)); }});
  });
  return types;
}

/// With two rows, and another value in every cell.
Table filled(Table table) {
  int next = 0;
  for (Column& column : table.columns) {
    const auto fill = [&]<class Value>(std::vector<Value>& values) {
      if constexpr (std::is_same_v<Value, std::string>) {
        values.push_back(std::to_string(++next));
      } else {
        values.push_back(++next);
      }
    };
    std::visit(fill, column.values);
    std::visit(fill, column.values);
  }
  return table;
}

std::vector<Values> values_of(const Table& table) {
  std::vector<Values> values;
  values.reserve(table.columns.size());
  for (const Column& column : table.columns) values.push_back(column.values);
  return values;
}

TEST(EveryRow, IsFound) {
  EXPECT_GE(row_types().size(), 80);
}

TEST(EveryRow, DescribesEachColumnUnderItsOwnName) {
  for (const RowType& type : row_types()) {
    EXPECT_NE(type.empty.description, "") << type.name;
    std::set<std::string> names;
    for (const Column& column : type.empty.columns) {
      EXPECT_TRUE(names.insert(column.name).second) << type.name << " " << column.name;
      EXPECT_NE(column.description, "") << type.name << " " << column.name;
    }
  }
}

TEST(EveryRow, HasAColumnForEachMember) {
  for (const RowType& type : row_types()) {
    std::size_t size = 0;
    for (const Column& column : type.empty.columns)
      size += std::visit([]<class Value>(const std::vector<Value>&) { return sizeof(Value); }, column.values);
    EXPECT_EQ(size, type.size) << type.name;
  }
}

TEST(EveryRow, ComesBackWholeFromAResultsFile) {
  RunRecord written;
  for (const RowType& type : row_types())
    written.probe("all").tables[type.name] = type.through_rows(filled(type.empty));
  const test::TempFolder folder;
  RunRecord read = load(folder.write("all.h5", encode(written, nullptr)));
  for (const RowType& type : row_types()) {
    EXPECT_EQ(values_of(type.through_rows(read.probe("all").table(type.name))), values_of(filled(type.empty)))
        << type.name;
  }
}

TEST(EveryRow, ReadsAColumnThatAnOlderFileLacksAsNotMeasured) {
  for (const RowType& type : row_types()) {
    const Table whole = filled(type.empty);
    for (std::size_t lost = 0; whole.columns.size() > 1 && lost < whole.columns.size(); ++lost) {
      Table older = whole;
      older.columns.erase(older.columns.begin() + static_cast<std::ptrdiff_t>(lost));
      Table read = type.through_rows(older);
      const std::string& name = whole.columns[lost].name;
      const std::array nothing{"-1", "nan", ""};
      EXPECT_EQ(read.text_at(name, 1), nothing.at(whole.columns[lost].values.index()))
          << type.name << " " << name;
      read.columns.erase(read.columns.begin() + static_cast<std::ptrdiff_t>(lost));
      EXPECT_EQ(values_of(read), values_of(older)) << type.name << " " << name;
    }
  }
}

}  // namespace
}  // namespace stallmap::record
