#include "attribution/uneven_work.hpp"

#include <algorithm>
#include <map>

#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"
#include "record/outliers.hpp"

namespace stallmap::attribution {
namespace {

std::int64_t shape_of(double size) {
  return std::llround(std::log(std::max(size, 1.0)) / std::log(threshold::kSameShape));
}

/// By rank: its compute over that of the typical rank on batches of its size. Where no other rank had that
/// size, the next larger one is taken, which can only clear it.
std::vector<double> slowness(const std::vector<std::size_t>& like, const ByRankAndStep& sizes,
                             const ByRankAndStep& computes) {
  struct Sum {
    double seconds = 0;
    double count = 0;
  };
  std::map<std::int64_t, std::map<std::size_t, Sum>> shapes;
  for (const std::size_t rank : like) {
    for (std::size_t step = 0; step < sizes[rank].size(); ++step) {
      Sum& sum = shapes[shape_of(sizes[rank][step])][rank];
      sum = {sum.seconds + computes[rank][step], sum.count + 1};
    }
  }
  std::map<std::int64_t, double> typical;
  for (const auto& [shape, ranks] : shapes) {
    typical[shape] = record::typical_of(record::Measure::cost, base::each(ranks, [](const auto& rank) {
                                          return rank.second.seconds / rank.second.count;
                                        }));
  }
  std::vector<double> own(sizes.size());
  std::vector<double> others(sizes.size());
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

void even_out(const std::vector<std::size_t>& ranks, const ByRankAndStep& sizes, ByRankAndStep& computes) {
  const std::vector<double> factors = slowness(ranks, sizes, computes);
  for (std::size_t step = 0; step < sizes.front().size(); ++step) {
    const auto [least, most] =
        std::ranges::minmax(base::each(ranks, [&](std::size_t rank) { return sizes[rank][step]; }));
    if (!(least > 0 && most > threshold::kSameShape * least)) continue;
    const double even =
        base::mean(base::each(ranks, [&](std::size_t rank) { return computes[rank][step] / factors[rank]; }));
    for (const std::size_t rank : ranks) computes[rank][step] = even * factors[rank];
  }
}

}  // namespace stallmap::attribution
