#pragma once

#include "collectives/peer/judge/evidence.hpp"

// Finds the slow among figures of one test. A class is a kind of link between given GPU models.
namespace stallmap::peer {

using Figures = std::vector<CopyFigure*>;
using FigureClasses = std::map<std::string, Figures>;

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

/// Both set `reference` and `of_class` in every figure that has another in its class. A figure is slow when
/// even its best sample is under `threshold` times the reference.
SlowLinks find_slow_links(const FigureClasses& classes, double threshold);
/// For figures that each depend on one GPU or node alone.
std::vector<CopyFigure> find_slow_figures(const FigureClasses& classes, double threshold);

}  // namespace stallmap::peer
