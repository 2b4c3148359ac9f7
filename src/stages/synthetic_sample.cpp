#include "stages/synthetic_sample.hpp"

#include <array>
#include <cmath>
#include <random>

#include "base/noise.hpp"
#include "stages/image.hpp"

namespace stallmap::stages {

std::string synthetic_photo(std::uint64_t seed, base::Bytes size) {
  std::mt19937_64 random(seed);
  const std::size_t hue = random();
  Image image;
  const double scale = std::clamp(std::sqrt(static_cast<double>(size) / kSyntheticPhotoSize), 0.02, 30.0);
  image.reshape(static_cast<std::size_t>(500 * scale), static_cast<std::size_t>(375 * scale));
  for (std::size_t y = 0; y < image.height; ++y) {
    std::uint8_t* pixel = image.row(y);
    std::uint64_t noise = 0;
    for (std::size_t x = 0; x < image.width; ++x, noise >>= 8U) {
      if (x % 8 == 0) noise = random();
      const std::size_t grain = (noise & 0xffU) * 104 / 256;
      *pixel++ = static_cast<std::uint8_t>(hue % 40 + x * 100 / image.width + grain);
      *pixel++ = static_cast<std::uint8_t>(hue / 40 % 40 + y * 94 / image.height + grain);
      *pixel++ =
          static_cast<std::uint8_t>(hue / 1600 % 40 + (x + y) * 109 / (image.width + image.height) + grain);
    }
  }
  return encode_jpeg(image, 91);
}

std::string synthetic_sample(Content content, std::uint64_t seed, base::Bytes size) {
  if (content == Content::image) return synthetic_photo(seed, size);
  if (content == Content::zstd) return synthetic_zstd(seed, size);
  if (content == Content::volume) return synthetic_volume(seed, size);
  std::string bytes(size, '\0');
  base::Noise(seed).fill(bytes);
  return bytes;
}

std::string suffix_for(Content content) {
  constexpr std::array kSuffixes{"bin", "jpg", "zst", "npy"};
  return kSuffixes.at(static_cast<std::size_t>(content));
}

}  // namespace stallmap::stages
