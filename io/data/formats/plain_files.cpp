#include <algorithm>

#include "io/data/formats/streamed.hpp"

namespace stallmap::data {
namespace {

std::unique_ptr<SampleCursor> open_plain(FileWindow& file, const Opening& opening) {
  const base::Bytes part = std::max<base::Bytes>(file.size() / opening.arrangement.samples_per_file, 1);
  return open_streamed(file, opening, {[part](std::string_view bytes, base::Bytes left) -> Parsed {
                         // What is left over after the equal parts is a header or an index.
                         if (left < part) return {.kind = Parsed::Kind::end};
                         if (bytes.size() < part) return short_of(part, left);
                         return {
                             .kind = Parsed::Kind::sample, .size = part, .payload = {bytes.substr(0, part)}};
                       }});
}

class PlainWriter final : public SampleWriter {
 public:
  std::string add(std::string_view /*name*/, std::string sample) override { return sample; }
};

}  // namespace

const Format& plain_files() {
  static constexpr Format kFormat{
      .name = "files",
      .framing = 0,
      .recognises = [](const Glance& /*file*/) { return false; },
      .open = open_plain,
      .writer = [](std::uint64_t) -> std::unique_ptr<SampleWriter> { return std::make_unique<PlainWriter>(); }};
  return kFormat;
}

}  // namespace stallmap::data
