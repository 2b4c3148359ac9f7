#include "stages/image.hpp"
#include "record/skip_log.hpp"

#include <array>
#include <cstring>
#include <string_view>

namespace stallmap::stages {
namespace {

constexpr std::string_view kJpegSignature = "\xff\xd8\xff";
constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1a\n";

bool begins(std::span<const std::byte> file, std::string_view signature) {
  return file.size() >= signature.size() && std::memcmp(file.data(), signature.data(), signature.size()) == 0;
}

}  // namespace

std::string name_of(Flaw flaw) {
  constexpr std::array kNames{"",
                              record::skip_reason::kNotAnImage,
                              "cut off",
                              "damaged",
                              "over 200 megapixels",
                              "not compressed with zstd",
                              "not a plain array of numbers",
                              "rejected by the function"};
  return kNames.at(static_cast<std::size_t>(flaw));
}

bool looks_like_image(std::span<const std::byte> start) {
  return begins(start, kJpegSignature) || begins(start, kPngSignature);
}

Flaw decode(std::span<const std::byte> file, Image& image) {
  if (begins(file, kJpegSignature)) return decode_jpeg(file, image);
  if (begins(file, kPngSignature)) return decode_png(file, image);
  return Flaw::not_an_image;
}

}  // namespace stallmap::stages
