#include "stages/fast_image.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "stages/for_each_cpu.hpp"
#include "stages/stage.hpp"
#include "stages/transforms.hpp"

namespace stallmap::stages {
namespace {

using Pixel = float __attribute__((vector_size(16)));

/// Adds `kTaps` rows, which lie `count` bytes apart, in 16 bits: the weights sum to 256.
template <std::size_t kTaps, bool kFirst>
[[gnu::always_inline]] inline void add_rows(const std::uint8_t* __restrict in, std::size_t count,
                                            const std::uint16_t* weights, std::uint16_t* __restrict out) {
  std::array<std::uint16_t, kTaps> own{};
  std::copy_n(weights, kTaps, own.begin());
  for (std::size_t i = 0; i < count; ++i) {
    std::uint16_t sum = kFirst ? 0 : out[i];
    for (std::size_t tap = 0; tap < kTaps; ++tap)
      sum = static_cast<std::uint16_t>(sum + own[tap] * in[tap * count + i]);
    out[i] = sum;
  }
}

STALLMAP_FOR_EACH_CPU("avx2")
void mix_rows(const std::uint8_t* in, std::size_t count, std::span<const std::uint16_t> weights,
              std::uint16_t* __restrict sums, float* __restrict out) {
  std::size_t tap = weights.size() == 1 ? 1 : 2 + weights.size() % 2;
  if (tap == 1) add_rows<1, true>(in, count, weights.data(), sums);
  if (tap == 2) add_rows<2, true>(in, count, weights.data(), sums);
  if (tap == 3) add_rows<3, true>(in, count, weights.data(), sums);
  for (; tap < weights.size(); tap += 2) add_rows<2, false>(in + tap * count, count, &weights[tap], sums);
  for (std::size_t i = 0; i < count; ++i) out[i] = sums[i];
}

/// `kTaps` is 0 where the count is not known in advance.
template <std::size_t kTaps>
void mix_columns(const float* row, const FastResizer::Filter& filter, float* red) {
  const Pixel scale = Pixel{1 / kDeviation[0], 1 / kDeviation[1], 1 / kDeviation[2], 0} / (255.0F * 256);
  const Pixel shift{kMean[0] / kDeviation[0], kMean[1] / kDeviation[1], kMean[2] / kDeviation[2], 0};
  const std::size_t taps = kTaps > 0 ? kTaps : filter.taps;
  // Four pixels at a time, so that each plane gets one whole vector.
  for (std::size_t x = 0; x < kSide; x += 4) {
    std::array<Pixel, 4> sums{};
    for (std::size_t next = 0; next < 4; ++next) {
      const float* in = row + 4 * filter.first[x + next];
      const float* weights = &filter.weights[(x + next) * taps];
      for (std::size_t tap = 0; tap < taps; ++tap) {
        Pixel pixel;
        std::memcpy(&pixel, in + 4 * tap, sizeof pixel);
        sums[next] += pixel * weights[tap];
      }
    }
    for (std::size_t channel = 0; channel < 3; ++channel) {
      const Pixel plane =
          Pixel{sums[0][channel], sums[1][channel], sums[2][channel], sums[3][channel]} * scale[channel] -
          shift[channel];
      std::memcpy(red + channel * kSide * kSide + x, &plane, sizeof plane);
    }
  }
}

class FastImageStage final : public Stage {
 public:
  [[nodiscard]] bool decodes_every_image() const override { return true; }
  explicit FastImageStage(std::uint64_t seed) : random_(seed) {}

  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    Flaw flaw = decode_jpeg_region(
        file, [this](std::size_t width, std::size_t height) { return choose(width, height); }, kSide, excerpt_);
    if (flaw == Flaw::not_an_image) flaw = decode_whole(file);
    if (flaw == Flaw::none)
      resizer_.resize(excerpt_, random_() % 2 == 0, {reinterpret_cast<float*>(tensor.data()), kImageFloats});
    return flaw;
  }

 private:
  Region choose(std::size_t width, std::size_t height) {
    const Box box = random_crop(width, height, random_);
    return {static_cast<double>(box.left), static_cast<double>(box.top), static_cast<double>(box.width),
            static_cast<double>(box.height)};
  }

  Flaw decode_whole(std::span<const std::byte> file) {
    if (const Flaw flaw = decode(file, whole_); flaw != Flaw::none) return flaw;
    widen(whole_, excerpt_);
    excerpt_.region = choose(whole_.width, whole_.height);
    return Flaw::none;
  }

  std::mt19937_64 random_;
  Excerpt excerpt_;
  Image whole_;
  FastResizer resizer_;
};

}  // namespace

void FastResizer::Filter::design(double start, double extent, std::size_t size) {
  const double scale = extent / kSide;
  const double reach = std::max(scale, 1.0);
  const auto low = static_cast<std::size_t>(start);
  const std::size_t high = std::min(static_cast<std::size_t>(std::ceil(start + extent)), size);
  taps = std::min(static_cast<std::size_t>(std::ceil(2 * reach)), high - low);
  first.resize(kSide);
  weights.resize(kSide * taps);
  for (std::size_t out = 0; out < kSide; ++out) {
    const double centre = start + (static_cast<double>(out) + 0.5) * scale;
    first[out] = std::clamp(static_cast<std::size_t>(std::max(centre - reach + 0.5, 0.0)), low, high - taps);
    const std::span own(&weights[out * taps], taps);
    float total = 0;
    for (std::size_t tap = 0; tap < taps; ++tap)
      total += own[tap] = static_cast<float>(
          std::max(0.0, reach - std::abs(static_cast<double>(first[out] + tap) + 0.5 - centre)));
    for (float& weight : own) weight /= total;
  }
}

void FastResizer::resize(const Excerpt& source, bool flip, std::span<float> planes) {
  across_.design(source.region.left, source.region.width, source.width);
  down_.design(source.region.top, source.region.height, source.height);
  for (std::size_t x = 0; flip && x < kSide / 2; ++x) {
    std::swap(across_.first[x], across_.first[kSide - 1 - x]);
    float* own = &across_.weights[x * across_.taps];
    std::swap_ranges(own, own + across_.taps, &across_.weights[(kSide - 1 - x) * across_.taps]);
  }
  const auto mix = across_.taps == 2   ? mix_columns<2>
                   : across_.taps == 3 ? mix_columns<3>
                   : across_.taps == 4 ? mix_columns<4>
                                       : mix_columns<0>;
  row_.resize(4 * source.width);
  sums_.resize(row_.size());
  whole_weights_.resize(down_.taps);
  for (std::size_t y = 0; y < kSide; ++y) {
    // Rounding the running total keeps the sum exact.
    float total = 0;
    long given = 0;
    for (std::size_t tap = 0; tap < down_.taps; ++tap) {
      const long due = std::lround(256 * (total += down_.weights[y * down_.taps + tap]));
      whole_weights_[tap] = static_cast<std::uint16_t>(due - std::exchange(given, due));
    }
    mix_rows(&source.pixels[down_.first[y] * row_.size()], row_.size(), whole_weights_, sums_.data(),
             row_.data());
    mix(row_.data(), across_, &planes[y * kSide]);
  }
}

std::unique_ptr<Stage> make_fast_image_stage(std::uint64_t seed) {
  return std::make_unique<FastImageStage>(seed);
}

}  // namespace stallmap::stages
