#pragma once

#include <array>
#include <random>
#include <span>
#include <vector>

#include "stages/image.hpp"

// The steps of the usual ImageNet loader, with its parameters. They are written plainly on purpose: a tuned
// version would say nothing about the loader that users run.
namespace stallmap::stages {

inline constexpr std::size_t kSide = 224;
inline constexpr std::size_t kImageFloats = 3 * kSide * kSide;
inline constexpr std::array kMean{0.485F, 0.456F, 0.406F};
inline constexpr std::array kDeviation{0.229F, 0.224F, 0.225F};

struct Box {
  std::size_t left = 0;
  std::size_t top = 0;
  std::size_t width = 0;
  std::size_t height = 0;
};

/// 8% to 100% of the area, in a shape from 3:4 to 4:3.
Box random_crop(std::size_t width, std::size_t height, std::mt19937_64& random);

/// To four bytes a pixel, and a box of those back to three.
void widen(const Image& image, Excerpt& result);
void crop(const Excerpt& source, const Box& box, Image& result);

/// Bilinear, with the filter widened when shrinking so that every pixel of the box counts.
class Resizer {
 public:
  void resize(const Image& source, const Box& box, std::size_t side, Image& result);

 private:
  /// For each output position, the input positions that it covers and their weights.
  struct Filter {
    void design(std::size_t from, std::size_t to);
    std::size_t most_taps = 0;
    std::vector<std::size_t> first;
    std::vector<std::size_t> taps;
    std::vector<std::int32_t> weights;
  };
  Filter across_;
  Filter down_;
  Image narrowed_;
};

/// Writes three planes of floats, each less ImageNet's mean and over its deviation, mirrored if `flip`.
void normalise(const Image& image, bool flip, std::span<float> planes);

}  // namespace stallmap::stages
