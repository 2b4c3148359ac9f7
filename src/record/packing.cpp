#include "record/packing.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace stallmap::record {

std::string pack_text(std::string_view text) {
  return pack(text.size()).append(text);
}

std::string pack_rows(const Table& table) {
  std::string bytes = pack(table.rows());
  const auto add = [&]<class Value>(const std::vector<Value>& values) {
    if constexpr (std::is_same_v<Value, std::string>) {
      for (const Value& value : values) bytes += pack_text(value);
    } else if (!values.empty()) {
      bytes.append(static_cast<const char*>(static_cast<const void*>(values.data())),
                   values.size() * sizeof(Value));
    }
  };
  for (const Column& column : table.columns) std::visit(add, column.values);
  return bytes;
}

void Unpacker::take_rows(Table& table) {
  const auto rows = take<std::size_t>();
  const auto add = [&]<class Value>(std::vector<Value>& values) {
    if constexpr (std::is_same_v<Value, std::string>) {
      for (std::size_t row = 0; row < rows; ++row) values.emplace_back(take_text());
    } else if (rows > 0) {
      const std::string_view bytes = take_bytes(std::min(rows, rest_.size() + 1) * sizeof(Value));
      values.resize(values.size() + rows);
      std::memcpy(&values[values.size() - rows], bytes.data(), bytes.size());
    }
  };
  for (Column& column : table.columns) std::visit(add, column.values);
}

std::string_view Unpacker::take_bytes(std::size_t count) {
  if (count > rest_.size()) {
    throw base::MeasurementError(
        "a message from another rank is malformed; do all nodes run the same stallmap?");
  }
  const std::string_view bytes = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return bytes;
}

}  // namespace stallmap::record
