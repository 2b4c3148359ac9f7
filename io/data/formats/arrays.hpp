#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/data/format.hpp"

// What NumPy's and HDF5's files have in common.
namespace stallmap::data {

using Shape = std::vector<std::uint64_t>;

struct Array {
  std::string name{};
  std::string type{};    ///< NumPy's, as "<f4"
  base::Bytes item = 0;  ///< 0 if its values are objects or records
  Shape shape{};

  /// It saturates, since a header can claim any shape.
  [[nodiscard]] base::Bytes bytes() const;
  [[nodiscard]] std::uint64_t rows() const { return shape.empty() ? 0 : shape.front(); }
  [[nodiscard]] base::Bytes row_bytes() const { return bytes() / std::max<std::uint64_t>(rows(), 1); }
  [[nodiscard]] std::span<const std::uint64_t> row_shape() const { return std::span(shape).subspan(1); }
};

/// Whether each row of the largest of a file's arrays is a sample. It goes by the arrangement, then by labels
/// that are as many as the rows, and then by the shape.
Division divide(std::span<const Array> arrays, const Arrangement& arrangement, const char* format);

struct NpyHeader {
  static constexpr std::string_view kMagic = "\x93NUMPY";
  static constexpr std::size_t kLongest = 4096;

  Array array{};
  bool fortran = false;
  base::Bytes size = 0;  ///< where the values begin

  /// Nothing unless `start` has a whole one.
  static std::optional<NpyHeader> parse(std::string_view start);
  /// Of 128 bytes.
  static std::string write(std::string_view type, std::span<const std::uint64_t> shape);
};

}  // namespace stallmap::data
