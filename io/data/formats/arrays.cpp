#include "io/data/formats/arrays.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "record/packing.hpp"

namespace stallmap::data {
namespace {

std::string_view behind(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + mark.size());
}

/// A stack of pictures, or a long table; and not one volume, picture or spectrogram.
bool looks_like_rows(const Array& array) {
  if (array.shape.size() < 2 || array.rows() < 256 || array.rows() == array.shape[1]) return false;
  const std::uint64_t widest = std::ranges::max(array.row_shape());
  if (array.shape.size() == 2) return array.rows() > widest && array.bytes() >= 16 * base::kMiB;
  return array.shape.size() > 3 || array.rows() > 4 * widest;
}

}  // namespace

base::Bytes Array::bytes() const {
  double total = static_cast<double>(item);
  for (const std::uint64_t extent : shape) total = std::min(total * static_cast<double>(extent), 0x1p53);
  return static_cast<base::Bytes>(total);
}

Division divide(std::span<const Array> arrays, const Arrangement& arrangement, const char* format) {
  const Array& main = *std::ranges::max_element(arrays, {}, &Array::bytes);
  if (main.shape.empty()) return {Axis::whole};
  if (arrangement.axis != Axis::unknown) return {arrangement.axis};
  const bool labelled = std::ranges::any_of(arrays, [&](const Array& other) {
    return &other != &main && other.rows() == main.rows() && main.shape.size() > 1 && !other.shape.empty() &&
           std::ranges::all_of(other.row_shape(), [](std::uint64_t extent) { return extent == 1; });
  });
  if (labelled || (main.rows() > 1 && main.rows() == arrangement.samples_per_file)) return {Axis::rows};
  const std::string array =
      fmt::format("array{} of {} values", main.name.empty() ? "" : " " + base::printable(main.name),
                  fmt::join(main.shape, " x "));
  if (looks_like_rows(main))
    return {Axis::rows, "each row of the " + array + " is one sample",
            "If each file is one, give --samples-per-file 1."};
  return {Axis::whole, "each file is one sample",
          fmt::format("If the rows of its {} are the samples, give --format {}.", array, format)};
}

std::optional<NpyHeader> NpyHeader::parse(std::string_view start) {
  if (!start.starts_with(kMagic) || start.size() < 12) return std::nullopt;
  record::Unpacker fields(start.substr(8));
  NpyHeader header{.size = start[6] == 1 ? base::Bytes{10} + fields.take<std::uint16_t>()
                                         : base::Bytes{12} + fields.take<std::uint32_t>()};
  if (header.size > start.size()) return std::nullopt;
  const std::string_view text = start.substr(0, header.size);
  Array& array = header.array;
  if (const std::string_view type = base::trim(behind(text, "'descr':"));
      type.starts_with('\'') && type.size() > 3) {
    array.type = type.substr(1, type.find('\'', 1) - 1);
    if (type[2] != 'O') std::from_chars(type.data() + 3, type.data() + type.size(), array.item);
    if (type[2] == 'U') array.item *= 4;
  }
  const std::string_view shape = behind(behind(text, "'shape':"), "(");
  for (const std::string& extent : base::split(shape.substr(0, shape.find(')')), ',')) {
    if (const std::string_view digits = base::trim(extent); !digits.empty())
      std::from_chars(digits.data(), digits.data() + digits.size(), array.shape.emplace_back());
  }
  header.fortran = text.find("'fortran_order': True") != std::string_view::npos;
  return header;
}

std::string NpyHeader::write(std::string_view type, std::span<const std::uint64_t> shape) {
  const std::string fields = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                                         fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  return std::string(kMagic) + '\1' + '\0' + record::pack(std::uint16_t{118}) + fmt::format("{:117}\n", fields);
}

}  // namespace stallmap::data
