#include "collectives/peer/judge/culprits.hpp"

#include <algorithm>

#include "base/statistics.hpp"
#include "collectives/peer/judge/thresholds.hpp"

namespace stallmap::peer {
namespace {

bool touches(const CopyFigure& figure, const std::set<std::int64_t>& gpus) {
  return gpus.contains(figure.gpu) || gpus.contains(figure.peer);
}

Figures apart_from(Figures figures, const std::set<std::int64_t>& gpus) {
  std::erase_if(figures, [&](const CopyFigure* figure) { return touches(*figure, gpus); });
  return figures;
}

double typical_rate(const Figures& figures) {
  return record::typical_of(record::Measure::rate, base::each(figures, &CopyFigure::bytes_per_s));
}

/// The slow figures, if they are exactly half. Pairs share their GPUs, so one fast GPU among four makes that
/// split too, and the slow half may then be the sound one.
Figures slow_half(const Figures& figures, double line) {
  const double typical = typical_rate(figures);
  Figures slow = figures;
  std::erase_if(slow, [&](const CopyFigure* figure) {
    return !record::standing_against(record::Measure::rate, figure->bytes_per_s, typical).below(line);
  });
  return 2 * slow.size() == figures.size() ? slow : Figures{};
}

/// What a GPU's pairs are set against. To name a GPU, it must be slow by either half.
double reference_for_gpus(const Figures& figures, double line) {
  const Figures half = slow_half(figures, line);
  return typical_rate(half.empty() ? figures : half);
}

/// What a pair is set against. A slow half is at fault only if it is a single pair.
double reference_for_pairs(const Figures& figures, double line) {
  const Figures half = slow_half(figures, line);
  std::set<std::pair<std::int64_t, std::int64_t>> pairs;
  for (const CopyFigure* figure : half) pairs.insert(std::minmax(figure->gpu, figure->peer));
  return typical_rate(pairs.size() > 1 ? half : figures);
}

/// One GPU's pairs in one direction, so far.
struct Tally {
  int slow = 0;
  int sound = 0;
  CopyFigure example;

  void add(CopyFigure figure, double reference, double line) {
    if (std::isnan(reference)) return;
    figure.set_against(reference);
    ++(figure.below(line) ? slow : sound);
    if (!(example.of_class > figure.of_class)) example = std::move(figure);
  }
};

/// Each GPU is set against the pairs that it is no part of: among four, it is in half of them.
std::vector<SlowEnd> slow_ends(const FigureClasses& classes, double line) {
  std::map<std::pair<std::int64_t, bool>, Tally> tallies;
  for (const auto& entry : classes) {
    const Figures& figures = entry.second;
    const double overall = reference_for_gpus(figures, line);
    std::map<std::int64_t, double> references;
    const auto reference_for = [&](std::int64_t gpu) {
      if (std::ssize(figures) > peer_threshold::kLargeClass) return overall;
      if (!references.contains(gpu)) references[gpu] = reference_for_gpus(apart_from(figures, {gpu}), line);
      return references[gpu];
    };
    for (const CopyFigure* figure : figures) {
      tallies[{figure->from(), true}].add(*figure, reference_for(figure->from()), line);
      tallies[{figure->to(), false}].add(*figure, reference_for(figure->to()), line);
    }
  }
  std::vector<SlowEnd> ends;
  for (const auto& [end, tally] : tallies) {
    if (tally.slow >= peer_threshold::kLeastPairsForGpu && tally.sound == 0)
      ends.push_back({.gpu = end.first, .sends = end.second, .example = tally.example});
  }
  return ends;
}

}  // namespace

SlowLinks find_slow_links(const FigureClasses& classes, double line) {
  SlowLinks found{.gpus = slow_ends(classes, line), .pairs = {}};
  std::set<std::int64_t> slow_gpus;
  for (const SlowEnd& end : found.gpus) slow_gpus.insert(end.gpu);
  for (const auto& [name, figures] : classes) {
    if (figures.size() < 2) continue;
    const double reference = reference_for_pairs(apart_from(figures, slow_gpus), line);
    for (CopyFigure* figure : figures) {
      figure->set_against(reference);
      if (!touches(*figure, slow_gpus) && figure->below(line)) found.pairs.push_back(*figure);
    }
  }
  return found;
}

}  // namespace stallmap::peer
