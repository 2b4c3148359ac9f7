#include <png.h>

#include <string_view>

#include "base/immovable.hpp"
#include "stages/image.hpp"

namespace stallmap::stages {
namespace {

struct PngReader : base::Immovable {
  PngReader() { header.version = PNG_IMAGE_VERSION; }
  ~PngReader() { png_image_free(&header); }
  png_image header{};
};

Flaw failure_in(std::span<const std::byte> file) {
  const std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  return bytes.rfind("IEND") == std::string_view::npos ? Flaw::cut_off : Flaw::damaged;
}

}  // namespace

Flaw decode_png(std::span<const std::byte> file, Image& image) {
  PngReader reader;
  png_image& header = reader.header;
  if (png_image_begin_read_from_memory(&header, file.data(), file.size()) == 0) return failure_in(file);
  if (std::size_t{header.width} * header.height > kMostPixels) return Flaw::too_many_pixels;
  header.format = PNG_FORMAT_RGB;
  header.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  image.reshape(header.width, header.height);
  const png_color black{};
  return png_image_finish_read(&header, &black, image.pixels.data(), 0, nullptr) != 0 ? Flaw::none
                                                                                      : failure_in(file);
}

}  // namespace stallmap::stages
