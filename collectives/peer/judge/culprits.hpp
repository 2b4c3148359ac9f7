#pragma once

#include "collectives/peer/judge/evidence.hpp"

// Which GPUs, or else which pairs, explain the slow copies of one test.
namespace stallmap::peer {

/// A GPU all of whose pairs are slow in one direction.
struct SlowEnd {
  std::int64_t gpu = 0;
  bool sends = false;
  /// Of its pairs, the one that comes nearest to its class.
  CopyFigure example;
};

struct SlowLinks {
  std::vector<SlowEnd> gpus;
  /// Slow pairs that no slow GPU explains.
  std::vector<CopyFigure> pairs;
};

/// Also sets every figure that has another in its class against that class.
SlowLinks find_slow_links(const FigureClasses& classes, double line);

}  // namespace stallmap::peer
