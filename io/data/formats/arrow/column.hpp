#pragma once

#include <arrow/array.h>

#include "io/data/formats/pickler.hpp"

namespace stallmap::data::part {

/// An array of any type, row by row. Its calls throw std::out_of_range where a file's offsets are wrong.
class Column {
 public:
  explicit Column(const std::shared_ptr<arrow::Array>& array);

  /// Offers the row's strings, blobs and runs of numbers.
  void offer(std::int64_t row, Payload& payload) const;
  /// As pyarrow's to_pylist() would give it. Dates and decimals become text.
  void pickle(std::int64_t row, Pickler& out) const;

 private:
  enum class Kind { blob, text, list, record, coded, plain };

  [[nodiscard]] std::string_view bytes(std::int64_t row) const;
  /// Of a list, the rows of its child.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> extent(std::int64_t row) const;
  [[nodiscard]] std::int64_t code(std::int64_t row) const;
  void offer_run(std::int64_t begin, std::int64_t end, Payload& payload) const;
  void pickle_plain(std::int64_t row, Pickler& out) const;
  template <class Array>
  [[nodiscard]] const Array& as() const {
    return static_cast<const Array&>(*array_);
  }

  std::shared_ptr<arrow::Array> array_;
  Kind kind_ = Kind::plain;
  std::vector<Column> children_;
  std::vector<std::size_t> offering_;  ///< the children that can have a payload
};

}  // namespace stallmap::data::part
