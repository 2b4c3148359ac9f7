#include "prep/synthetic_photo.hpp"

#include <random>

#include "prep/image.hpp"

namespace stallmap::prep {

std::string synthetic_photo(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const std::size_t hue = random();
  Image image;
  image.reshape(500, 375);
  for (std::size_t y = 0; y < image.height; ++y) {
    std::uint8_t* pixel = image.row(y);
    std::uint64_t noise = 0;
    for (std::size_t x = 0; x < image.width; ++x, noise >>= 8U) {
      if (x % 8 == 0) noise = random();
      const std::size_t grain = (noise & 0xffU) * 104 / 256;
      *pixel++ = static_cast<std::uint8_t>(hue % 40 + x / 5 + grain);
      *pixel++ = static_cast<std::uint8_t>(hue / 40 % 40 + y / 4 + grain);
      *pixel++ = static_cast<std::uint8_t>(hue / 1600 % 40 + (x + y) / 8 + grain);
    }
  }
  return encode_jpeg(image, 91);
}

}  // namespace stallmap::prep
