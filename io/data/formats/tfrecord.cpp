#include <boost/crc.hpp>

#include <bit>

#include "io/data/formats/streamed.hpp"
#include "record/packing.hpp"

namespace stallmap::data {
namespace {

static_assert(std::endian::native == std::endian::little);

// A record is its length, that length's checksum, the data, and the data's checksum.
constexpr base::Bytes kHeader = 12;
constexpr base::Bytes kFooter = 4;

std::uint32_t masked_crc(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc32c;
  crc32c.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc32c.checksum()), 15) + 0xa282ead8U;
}

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

/// Of a protocol buffer whose fields all have a length; nothing if it is not one.
std::optional<std::string_view> largest_field(std::string_view message) {
  std::optional<std::string_view> largest;
  while (!message.empty()) {
    const auto tag = take_varint(message);
    const auto size = take_varint(message);
    if (!tag || *tag % 8 != 2 || !size || *size > message.size()) return std::nullopt;
    if (!largest || *size >= largest->size()) largest = message.substr(0, *size);
    message.remove_prefix(*size);
  }
  return largest;
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string field(unsigned number, std::string_view content) {
  return (varint(number * 8 + 2) + varint(content.size())).append(content);
}

bool looks_like_tfrecord(std::string_view start) {
  return start.size() >= kHeader &&
         record::Unpacker(start.substr(8)).take<std::uint32_t>() == masked_crc(start.substr(0, 8));
}

std::string tfrecord_example(std::string_view image) {
  const auto feature = [](std::string_view name, unsigned list, std::string_view value) {
    return field(1, field(1, name) + field(2, field(list, field(1, value))));
  };
  const std::string example = field(1, feature("image", 1, image) + feature("size", 3, varint(image.size())));
  const std::string length = record::pack(std::uint64_t{example.size()});
  return length + record::pack(masked_crc(length)) + example + record::pack(masked_crc(example));
}

class TfRecordWriter final : public SampleWriter {
 public:
  std::string add(std::string_view /*name*/, std::string sample) override { return tfrecord_example(sample); }
};

}  // namespace

Parsed parse_tfrecord(std::string_view bytes, base::Bytes left) {
  if (left == 0) return {Parsed::Kind::end};
  if (bytes.size() < kHeader) return short_of(kHeader, left);
  if (!looks_like_tfrecord(bytes)) return {Parsed::Kind::damaged};
  const auto length = record::Unpacker(bytes).take<std::uint64_t>();
  if (length > left) return {Parsed::Kind::cut_off};
  const base::Bytes size = kHeader + length + kFooter;
  if (size > bytes.size()) return short_of(size, left);
  const std::string_view record = bytes.substr(kHeader, length);
  // Example, Features, the map's entry, Feature, and its list.
  std::optional<std::string_view> value = record;
  for (int depth = 0; depth < 5 && value; ++depth) value = largest_field(*value);
  return {Parsed::Kind::sample, size, {value.value_or(record)}};
}

Syntax tfrecord_syntax() {
  return {parse_tfrecord, [](std::string_view extent, std::string_view payload, Pickler& out) {
            out.begin_call("__main__", "record_sample");
            out.bytes(extent.substr(kHeader, extent.size() - kHeader - kFooter));
            out.integer(payload.data() - extent.data() - static_cast<std::ptrdiff_t>(kHeader));
            out.natural(payload.size());
            out.end_call();
          }};
}

const Format& tfrecord_format() {
  static constexpr Format kFormat{
      .name = "tfrecord",
      .framing = 60,
      .recognises = [](const Glance& file) { return looks_like_tfrecord(file.start); },
      .open = [](FileWindow& file,
                 const Opening& opening) { return open_streamed(file, opening, tfrecord_syntax()); },
      .writer = [](std::uint64_t) -> std::unique_ptr<SampleWriter> {
        return std::make_unique<TfRecordWriter>();
      }};
  return kFormat;
}

}  // namespace stallmap::data
