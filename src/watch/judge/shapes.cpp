#include "watch/judge/shapes.hpp"

#include <algorithm>
#include <map>

#include "base/statistics.hpp"
#include "record/outliers.hpp"
#include "watch/judge/thresholds.hpp"

namespace stallmap::watch {
namespace {

std::int64_t shape_of(const Costs& step) {
  return std::llround(std::log(std::max(step.elements, 1.0)) / std::log(watch_threshold::kSameShape));
}

/// By rank: its compute over that of the typical rank on batches of its size. Where no other rank had that
/// size, the next larger one is taken, which can only clear it.
std::vector<double> slowness(const std::vector<std::vector<Costs>>& steps,
                             const attribution::Timeline& timeline) {
  struct Sum {
    double seconds = 0;
    double count = 0;
  };
  std::map<std::int64_t, std::map<std::size_t, Sum>> shapes;
  for (std::size_t rank = 0; rank < steps.size(); ++rank) {
    for (std::size_t step = 0; step < steps[rank].size(); ++step) {
      Sum& sum = shapes[shape_of(steps[rank][step])][rank];
      sum = {sum.seconds + timeline.steps[rank][step].compute_seconds, sum.count + 1};
    }
  }
  std::map<std::int64_t, double> typical;
  for (const auto& [shape, ranks] : shapes) {
    typical[shape] = record::typical_of(record::Measure::cost, base::each(ranks, [](const auto& rank) {
                                          return rank.second.seconds / rank.second.count;
                                        }));
  }
  std::vector<double> own(steps.size());
  std::vector<double> others(steps.size());
  for (auto shape = shapes.begin(); shape != shapes.end(); ++shape) {
    for (const auto& [rank, sum] : shape->second) {
      const auto with_others = std::find_if(shape, shapes.end(), [&, alone = rank](const auto& larger) {
        return larger.second.size() > 1 || !larger.second.contains(alone);
      });
      if (with_others == shapes.end()) continue;
      const double expected = typical[with_others->first] * sum.count;
      own[rank] += sum.seconds;
      others[rank] += with_others == shape ? expected : std::min(expected, sum.seconds);
    }
  }
  for (std::size_t rank = 0; rank < own.size(); ++rank)
    own[rank] = others[rank] > 0 ? own[rank] / others[rank] : 1;
  return own;
}

}  // namespace

void separate_uneven_work(const std::vector<std::vector<Costs>>& steps, attribution::Timeline& timeline) {
  const std::vector<double> factors = slowness(steps, timeline);
  for (std::size_t step = 0; step < steps.front().size(); ++step) {
    const auto [least, most] =
        std::ranges::minmax(base::each(steps, [&](const auto& own) { return own[step].elements; }));
    if (!(least > 0 && most > watch_threshold::kSameShape * least)) continue;
    double even = 0;
    for (std::size_t rank = 0; rank < steps.size(); ++rank)
      even += timeline.steps[rank][step].compute_seconds / factors[rank] / static_cast<double>(steps.size());
    for (std::size_t rank = 0; rank < steps.size(); ++rank) {
      double& compute = timeline.steps[rank][step].compute_seconds;
      timeline.job.value().ranks[rank].steps[step].uneven = compute - even * factors[rank];
      compute = even * factors[rank];
    }
  }
}

}  // namespace stallmap::watch
