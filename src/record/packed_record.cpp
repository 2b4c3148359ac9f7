#include <array>
#include <stdexcept>

#include "record/packing.hpp"

namespace stallmap::record {
namespace {

constexpr std::array kTexts{&RunRecord::status,  &RunRecord::error,   &RunRecord::tool_version,
                            &RunRecord::started, &RunRecord::command, &RunRecord::command_line};
constexpr std::array kTables{&RunRecord::nodes, &RunRecord::ranks, &RunRecord::ports};

std::string pack_table(const Table& table) {
  std::string bytes = pack(table.columns.size());
  for (const Column& column : table.columns) bytes += pack_text(column.name) + pack(column.values.index());
  return bytes + pack_rows(table);
}

Table take_table(Unpacker& bytes) {
  const std::array<Values, 3> kinds{std::vector<std::int64_t>(), std::vector<double>(),
                                    std::vector<std::string>()};
  Table table;
  for (auto left = bytes.take<std::size_t>(); left > 0; --left) {
    Column& column = table.columns.emplace_back();
    column.name = bytes.take_text();
    column.values = kinds.at(bytes.take<std::size_t>());
  }
  bytes.take_rows(table);
  return table;
}

/// As a table of one row.
std::string pack_attributes(const Attributes& attributes) {
  Table table;
  for (const auto& [name, value] : attributes) {
    table.columns.push_back(
        {name, "", "", std::visit([](const auto& one) { return Values(std::vector{one}); }, value)});
  }
  return pack_table(table);
}

Attributes take_attributes(Unpacker& bytes) {
  Attributes attributes;
  for (const Column& column : take_table(bytes).columns)
    attributes[column.name] =
        std::visit([](const auto& values) { return Scalar(values.at(0)); }, column.values);
  return attributes;
}

}  // namespace

std::string pack_record(const RunRecord& record) {
  std::string bytes;
  for (const auto text : kTexts) bytes += pack_text(record.*text);
  bytes +=
      pack(record.elapsed_seconds) + pack_attributes(record.settings) + pack_attributes(record.environment);
  for (const auto table : kTables) bytes += pack_table(record.*table);
  bytes += pack(record.probes.size());
  for (const ProbeRecord& probe : record.probes) {
    bytes += pack_text(probe.name) + pack(probe.tables.size());
    for (const auto& [name, table] : probe.tables) bytes += pack_text(name) + pack_table(table);
  }
  return bytes;
}

RunRecord unpack_record(std::string_view bytes) {
  Unpacker rest(bytes);
  RunRecord record;
  for (const auto text : kTexts) record.*text = rest.take_text();
  record.elapsed_seconds = rest.take<double>();
  record.settings = take_attributes(rest);
  record.environment = take_attributes(rest);
  for (const auto table : kTables) record.*table = take_table(rest);
  for (auto probes = rest.take<std::size_t>(); probes > 0; --probes) {
    ProbeRecord& probe = record.probe(rest.take_text());
    for (auto tables = rest.take<std::size_t>(); tables > 0; --tables) {
      const std::string name(rest.take_text());
      probe.tables[name] = take_table(rest);
    }
  }
  return record;
}

}  // namespace stallmap::record
