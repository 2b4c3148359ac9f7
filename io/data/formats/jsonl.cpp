#include <algorithm>

#include "base/text.hpp"
#include "io/data/formats/codec.hpp"
#include "io/data/formats/streamed.hpp"

namespace stallmap::data {
namespace {

constexpr std::string_view kBlank = " \t\r\n";

std::size_t start_of_line(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  return bytes.find_first_not_of(kBlank, bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

bool looks_like_jsonl(const Glance& file) {
  const std::string name = base::lower_case(file.name.substr(file.name.rfind('/') + 1));
  if (name.ends_with(".jsonl") && !codec_of(file.start)) return true;
  const std::size_t start = start_of_line(file.start);
  if (start == std::string::npos || (file.start[start] != '{' && file.start[start] != '[')) return false;
  if (name.find(".jsonl") != std::string::npos || name.find(".ndjson") != std::string::npos) return true;
  // A document that is laid out on many lines has only its bracket on the first.
  const std::size_t end = file.start.find('\n', start);
  if (name.find(".json") == std::string::npos || file.start[start] != '{' ||
      (end != std::string::npos && !base::trim(file.start.substr(0, end)).ends_with('}')))
    return false;
  return file.source == nullptr ||
         file.source->peek(file.name, 0, base::kMiB).value.find("\n{") != std::string::npos;
}

class JsonlWriter final : public SampleWriter {
 public:
  std::string add(std::string_view /*name*/, std::string sample) override {
    constexpr std::string_view kLetters = "eeeettaaooiinnsshrdlcumwfg      ";
    for (char& byte : sample) byte = kLetters[static_cast<unsigned char>(byte) % kLetters.size()];
    return R"({"text": ")" + sample + "\"}\n";
  }
};

}  // namespace

Parsed parse_jsonl(std::string_view bytes, base::Bytes left) {
  const std::size_t start = start_of_line(bytes);
  const std::size_t end = bytes.find('\n', start);
  if (end == std::string_view::npos && bytes.size() < left)
    return short_of(std::min(2 * bytes.size() + 1, left), left);
  if (start == std::string_view::npos) return {Parsed::Kind::end};
  std::string_view line = bytes.substr(start, end - start);
  line = line.substr(0, line.find_last_not_of(kBlank) + 1);
  if (!line.ends_with('}') && !line.ends_with(']'))
    return {end == std::string_view::npos ? Parsed::Kind::cut_off : Parsed::Kind::damaged};
  // Lines that end with a carriage return alone would pass for one.
  if (end == std::string_view::npos && line.find("}\r{") != std::string_view::npos)
    return {Parsed::Kind::damaged};
  return {Parsed::Kind::sample, std::min(end, bytes.size() - 1) + 1, {line}};
}

Syntax jsonl_syntax() {
  return {parse_jsonl, [](std::string_view /*extent*/, std::string_view line, Pickler& out) {
            out.begin_call("json", "loads");
            out.bytes(line);
            out.end_call();
          }};
}

const Format& jsonl_format() {
  static constexpr Format kFormat{
      .name = "jsonl",
      .framing = 13,
      .recognises = looks_like_jsonl,
      .open = [](FileWindow& file,
                 const Opening& opening) { return open_streamed(file, opening, jsonl_syntax()); },
      .writer = [](std::uint64_t) -> std::unique_ptr<SampleWriter> { return std::make_unique<JsonlWriter>(); },
      .holds = Format::Holds::text};
  return kFormat;
}

}  // namespace stallmap::data
