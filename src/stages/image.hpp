#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace stallmap::stages {

/// Rows of red, green and blue bytes.
struct Image {
  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<std::uint8_t> pixels;

  /// Keeps the memory that it has, and leaves the pixels as they are.
  void reshape(std::size_t new_width, std::size_t new_height) {
    width = new_width;
    height = new_height;
    if (pixels.size() < width * height * 3) pixels.resize(width * height * 3);
  }
  std::uint8_t* row(std::size_t y) { return pixels.data() + y * width * 3; }
  [[nodiscard]] const std::uint8_t* row(std::size_t y) const { return pixels.data() + y * width * 3; }
};

/// Why a file cannot be a sample.
enum class Flaw { none, not_an_image, cut_off, damaged, too_many_pixels, not_zstd, not_an_array, rejected };
std::string name_of(Flaw flaw);

/// A header can claim any size, so larger images are refused before memory is taken for them.
inline constexpr std::size_t kMostPixels = 200'000'000;

/// Whether a file that starts with these bytes is a JPEG or a PNG. Eight are enough.
bool looks_like_image(std::span<const std::byte> start);

/// Decodes the whole image, going by its content and not its name. Greyscale and CMYK become RGB.
Flaw decode(std::span<const std::byte> file, Image& image);
Flaw decode_jpeg(std::span<const std::byte> file, Image& image);
Flaw decode_png(std::span<const std::byte> file, Image& image);

/// A part of a picture, whose edges may lie between pixels.
struct Region {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
};

/// Rows of red, green, blue and unused bytes, of which only `region` is wanted.
struct Excerpt {
  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<std::uint8_t> pixels;
  Region region;
};

/// Decodes little more of a JPEG than the region that `choose` picks from its width and height, at the smallest
/// scale that leaves the region `least_side` pixels each way. Flaw::not_an_image if it is CMYK or no JPEG.
Flaw decode_jpeg_region(std::span<const std::byte> file,
                        const std::function<Region(std::size_t, std::size_t)>& choose, std::size_t least_side,
                        Excerpt& excerpt);

/// Baseline, with subsampled chroma, as a camera writes it.
std::string encode_jpeg(const Image& image, int quality);

}  // namespace stallmap::stages
