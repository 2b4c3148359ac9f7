#include <algorithm>

#include "base/statistics.hpp"
#include "collectives/peer/round.hpp"

namespace stallmap::peer {
namespace {

constexpr std::size_t kLeastSamples = 3;
constexpr std::size_t kEnoughSamples = 9;
constexpr int kBatchesInDuration = 16;
/// The share of the duration, at each end, in which a competing lane is not timed.
constexpr double kMargin = 0.15;

int operations_for(base::Seconds target, const device::BatchTime& last) {
  const double each = std::max(last.busy.count() / last.operations, 1e-9);
  return static_cast<int>(std::clamp(target.count() / each, 1.0, 1e6));
}

}  // namespace

void time_lane(device::Lane& lane, base::Seconds duration, const base::Workers::StopFlag& stop, CopyRow& row) {
  const bool competes = row.load != peer_word::kAlone;
  const base::Stopwatch watch;
  const base::Seconds batch_target = duration / kBatchesInDuration;
  lane.enqueue(1);
  device::BatchTime last = lane.collect();
  // From here on a batch is always queued behind the one that runs, so the GPU never waits for this thread.
  lane.enqueue(operations_for(batch_target, last));

  std::vector<double> samples;
  base::Seconds total{};
  for (bool warm = false; !stop;) {
    lane.enqueue(operations_for(batch_target, last));
    last = lane.collect();
    const base::Seconds elapsed = watch.wall();
    const bool too_late = competes && elapsed > (1 - kMargin) * duration && samples.size() >= kLeastSamples;
    if (warm && !too_late) {
      // Where engines take turns, a batch's own span would leave out its wait, and the rates would not add up.
      const base::Seconds time = competes ? last.since_previous : last.busy;
      samples.push_back(time.count() / last.operations);
      total += time;
      row.operations += last.operations;
    }
    warm = !competes || elapsed > kMargin * duration;
    if (samples.size() >= kLeastSamples && elapsed > duration) break;
    if (!competes && samples.size() >= kEnoughSamples) break;
  }
  lane.collect();
  if (samples.empty()) return;
  row.samples = std::ssize(samples);
  row.seconds = competes ? total.count() / static_cast<double>(row.operations) : base::low_median(samples);
  row.least_seconds = *std::min_element(samples.begin(), samples.end());
  row.most_seconds = base::maximum(samples);
}

}  // namespace stallmap::peer
