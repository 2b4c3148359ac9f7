#include "stages/transforms.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace stallmap::stages {
namespace {

constexpr int kWeightBits = 22;

/// One output pixel from `taps` input pixels that lie `stride` bytes apart.
inline void convolve(const std::uint8_t* in, std::size_t stride, const std::int32_t* weights, std::size_t taps,
                     std::uint8_t* out) {
  std::int32_t red = 1 << (kWeightBits - 1);
  std::int32_t green = red;
  std::int32_t blue = red;
  for (std::size_t tap = 0; tap < taps; ++tap, in += stride) {
    red += in[0] * weights[tap];
    green += in[1] * weights[tap];
    blue += in[2] * weights[tap];
  }
  out[0] = static_cast<std::uint8_t>(std::min(red >> kWeightBits, 255));
  out[1] = static_cast<std::uint8_t>(std::min(green >> kWeightBits, 255));
  out[2] = static_cast<std::uint8_t>(std::min(blue >> kWeightBits, 255));
}

}  // namespace

Box random_crop(std::size_t width, std::size_t height, std::mt19937_64& random) {
  const double widest = std::log(4.0 / 3);
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = static_cast<double>(width * height) * std::uniform_real_distribution(0.08, 1.0)(random);
    const double shape = std::exp(std::uniform_real_distribution(-widest, widest)(random));
    const auto across = static_cast<std::size_t>(std::lround(std::sqrt(area * shape)));
    const auto down = static_cast<std::size_t>(std::lround(std::sqrt(area / shape)));
    if (across > 0 && down > 0 && across <= width && down <= height) {
      return {random() % (width - across + 1), random() % (height - down + 1), across, down};
    }
  }
  const std::size_t across = std::min(width, height * 4 / 3);
  const std::size_t down = std::min(height, width * 4 / 3);
  return {(width - across) / 2, (height - down) / 2, across, down};
}

void widen(const Image& image, Excerpt& result) {
  result.width = image.width;
  result.height = image.height;
  result.pixels.resize(4 * image.width * image.height);
  for (std::size_t pixel = 0; pixel < image.width * image.height; ++pixel) {
    for (std::size_t channel = 0; channel < 3; ++channel)
      result.pixels[4 * pixel + channel] = image.pixels[3 * pixel + channel];
  }
}

void crop(const Excerpt& source, const Box& box, Image& result) {
  result.reshape(box.width, box.height);
  for (std::size_t y = 0; y < box.height; ++y) {
    for (std::size_t x = 0; x < box.width; ++x) {
      for (std::size_t channel = 0; channel < 3; ++channel)
        result.row(y)[3 * x + channel] =
            source.pixels[4 * ((box.top + y) * source.width + box.left + x) + channel];
    }
  }
}

void Resizer::Filter::design(std::size_t from, std::size_t to) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double reach = std::max(scale, 1.0);
  most_taps = 2 * static_cast<std::size_t>(std::ceil(reach)) + 1;
  first.resize(to);
  taps.resize(to);
  weights.resize(to * most_taps);
  for (std::size_t out = 0; out < to; ++out) {
    const double centre = (static_cast<double>(out) + 0.5) * scale;
    first[out] = static_cast<std::size_t>(std::max(std::lround(centre - reach), 0L));
    taps[out] = std::min(static_cast<std::size_t>(std::lround(centre + reach)), from) - first[out];
    const auto tent = [&](std::size_t tap) {
      return std::max(0.0, 1 - std::abs(static_cast<double>(first[out] + tap) + 0.5 - centre) / reach);
    };
    double total = 0;
    for (std::size_t tap = 0; tap < taps[out]; ++tap) total += tent(tap);
    for (std::size_t tap = 0; tap < taps[out]; ++tap) {
      weights[out * most_taps + tap] =
          static_cast<std::int32_t>(std::lround(tent(tap) / total * (1 << kWeightBits)));
    }
  }
}

void Resizer::resize(const Image& source, const Box& box, std::size_t side, Image& result) {
  across_.design(box.width, side);
  down_.design(box.height, side);
  narrowed_.reshape(side, box.height);
  for (std::size_t y = 0; y < box.height; ++y) {
    const std::uint8_t* in = source.row(box.top + y) + 3 * box.left;
    std::uint8_t* out = narrowed_.row(y);
    for (std::size_t x = 0; x < side; ++x) {
      convolve(in + 3 * across_.first[x], 3, &across_.weights[x * across_.most_taps], across_.taps[x],
               out + 3 * x);
    }
  }
  result.reshape(side, side);
  for (std::size_t y = 0; y < side; ++y) {
    const std::uint8_t* in = narrowed_.row(down_.first[y]);
    std::uint8_t* out = result.row(y);
    for (std::size_t x = 0; x < side; ++x) {
      convolve(in + 3 * x, 3 * side, &down_.weights[y * down_.most_taps], down_.taps[y], out + 3 * x);
    }
  }
}

void normalise(const Image& image, bool flip, std::span<float> planes) {
  auto out = planes.begin();
  for (std::size_t channel = 0; channel < 3; ++channel) {
    for (std::size_t y = 0; y < image.height; ++y) {
      const std::uint8_t* in = image.row(y) + channel;
      for (std::size_t x = 0; x < image.width; ++x) {
        const auto value = static_cast<float>(in[3 * (flip ? image.width - 1 - x : x)]);
        *out++ = (value / 255 - kMean[channel]) / kDeviation[channel];
      }
    }
  }
}

}  // namespace stallmap::stages
