#include "collectives/peer/judge/outliers.hpp"

#include <algorithm>

namespace stallmap::peer {
namespace {

/// In a larger class, one GPU's pairs do not move the median.
constexpr std::size_t kLargeClass = 1024;

struct Middle {
  double low = NAN;
  double high = NAN;
};

/// The two middle rates of the figures that touch none of `without`.
Middle middle_of(const Figures& figures, const std::set<std::int64_t>& without = {}) {
  std::vector<double> rates;
  for (const CopyFigure* figure : figures) {
    if (!without.contains(figure->gpu) && !without.contains(figure->peer)) rates.push_back(figure->bytes_per_s);
  }
  if (rates.empty()) return {};
  std::sort(rates.begin(), rates.end());
  return {rates[(rates.size() - 1) / 2], rates[rates.size() / 2]};
}

void set_reference(CopyFigure& figure, double reference) {
  figure.reference = reference;
  figure.of_class = figure.bytes_per_s / reference;
}

/// One GPU's pairs in one direction, so far.
struct Tally {
  int slow = 0;
  int sound = 0;
  CopyFigure example;

  void add(CopyFigure figure, double reference, double threshold) {
    if (std::isnan(reference)) return;
    ++(figure.best < threshold * reference ? slow : sound);
    set_reference(figure, reference);
    if (!(example.of_class > figure.of_class)) example = std::move(figure);
  }
};

/// Each GPU is set against the pairs that it is no part of: among four, it is in half of them.
std::vector<SlowEnd> slow_ends(const FigureClasses& classes, double threshold) {
  std::map<std::pair<std::int64_t, bool>, Tally> tallies;
  for (const auto& entry : classes) {
    const Figures& figures = entry.second;
    const double overall = middle_of(figures).low;
    std::map<std::int64_t, double> references;
    const auto reference_for = [&](std::int64_t gpu) {
      if (figures.size() > kLargeClass) return overall;
      if (!references.contains(gpu)) references[gpu] = middle_of(figures, {gpu}).low;
      return references[gpu];
    };
    for (const CopyFigure* figure : figures) {
      tallies[{figure->from(), true}].add(*figure, reference_for(figure->from()), threshold);
      tallies[{figure->to(), false}].add(*figure, reference_for(figure->to()), threshold);
    }
  }
  std::vector<SlowEnd> ends;
  for (const auto& [end, tally] : tallies) {
    // One slow pair does not say which of its ends is at fault.
    if (tally.slow >= 2 && tally.sound == 0) ends.push_back({end.first, end.second, tally.example});
  }
  return ends;
}

/// Where half of a class is fast and half is slow, the slow half is at fault only if it is a single pair.
double reference_of(const Figures& figures, const std::set<std::int64_t>& slow_gpus, double threshold) {
  const Middle middle = middle_of(figures, slow_gpus);
  if (!(middle.low < threshold * middle.high)) return middle.high;
  std::set<std::pair<std::int64_t, std::int64_t>> slow;
  for (const CopyFigure* figure : figures) {
    if (figure->bytes_per_s <= middle.low && !slow_gpus.contains(figure->gpu) &&
        !slow_gpus.contains(figure->peer))
      slow.insert(std::minmax(figure->gpu, figure->peer));
  }
  return slow.size() == 1 ? middle.high : middle.low;
}

}  // namespace

SlowLinks find_slow_links(const FigureClasses& classes, double threshold) {
  SlowLinks found{slow_ends(classes, threshold), {}};
  std::set<std::int64_t> slow_gpus;
  for (const SlowEnd& end : found.gpus) slow_gpus.insert(end.gpu);
  for (const auto& [name, figures] : classes) {
    if (figures.size() < 2) continue;
    const double reference = reference_of(figures, slow_gpus, threshold);
    for (CopyFigure* figure : figures) {
      set_reference(*figure, reference);
      const bool explained = slow_gpus.contains(figure->gpu) || slow_gpus.contains(figure->peer);
      if (!explained && figure->best < threshold * reference) found.pairs.push_back(*figure);
    }
  }
  return found;
}

std::vector<CopyFigure> find_slow_figures(const FigureClasses& classes, double threshold) {
  std::vector<CopyFigure> slow;
  for (const auto& [name, figures] : classes) {
    if (figures.size() < 2) continue;
    // Of two, the faster sets it: nothing outruns its wire.
    const double reference = middle_of(figures).high;
    for (CopyFigure* figure : figures) {
      set_reference(*figure, reference);
      if (figure->best < threshold * reference) slow.push_back(*figure);
    }
  }
  return slow;
}

}  // namespace stallmap::peer
