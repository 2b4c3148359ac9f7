#pragma once

#include <span>
#include <vector>

#include "stages/image.hpp"

namespace stallmap::stages {

/// Resizer and normalise() in one pass of vector code, with no rounding to bytes in between.
class FastResizer {
 public:
  /// Writes three planes of kSide x kSide floats.
  void resize(const Excerpt& source, bool flip, std::span<float> planes);

  /// Every output position has the same number of taps, some of which weigh nothing.
  struct Filter {
    void design(double start, double extent, std::size_t size);
    std::size_t taps = 0;
    std::vector<std::size_t> first;
    std::vector<float> weights;
  };

 private:
  Filter across_;
  Filter down_;
  std::vector<std::uint16_t> whole_weights_;
  std::vector<std::uint16_t> sums_;
  std::vector<float> row_;
};

}  // namespace stallmap::stages
