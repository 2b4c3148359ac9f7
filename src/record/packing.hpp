#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "record/record.hpp"
#include "record/table.hpp"

// Values as byte strings, to pass between the ranks of one job. All ranks run the same build, so there is
// no versioning and no change of byte order.
namespace stallmap::record {

template <class Value>
std::string pack(const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  std::string bytes(sizeof value, '\0');
  std::memcpy(bytes.data(), &value, sizeof value);
  return bytes;
}

/// The text behind its length.
std::string pack_text(std::string_view text);

/// The table's values, without its names and descriptions.
std::string pack_rows(const Table& table);

/// Reads values back in the order in which they were joined. Throws if the bytes run out.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class Value>
  Value take() {
    static_assert(std::is_trivially_copyable_v<Value>);
    Value value{};
    std::memcpy(&value, take_bytes(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view take_text() { return take_bytes(take<std::size_t>()); }
  /// Appends packed rows to a table with the same columns.
  void take_rows(Table& table);
  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  std::string_view take_bytes(std::size_t count);

  std::string_view rest_;
};

/// A whole record, with its probes' tables alone and no descriptions. It is many times as fast to read as a
/// results file, and a later release with more columns can still read it.
std::string pack_record(const RunRecord& record);
RunRecord unpack_record(std::string_view bytes);

template <class Row>
std::string pack_rows(const std::vector<Row>& rows) {
  return pack_rows(to_table(rows));
}

template <class Row>
std::vector<Row> unpack_rows(std::string_view bytes) {
  Table table = to_table(std::vector<Row>{});
  Unpacker(bytes).take_rows(table);
  return from_table<Row>(table);
}

}  // namespace stallmap::record
