#include <algorithm>

#include "attribution/schedule/schedule.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

/// A moment, and the act that led to it.
struct Moment {
  double time = 0;
  std::size_t link = 0;
};

}  // namespace

double Schedule::replay(const Pace& pace, const Delays& delay, std::size_t warm_up) const {
  std::vector<double> clocks(stage_of.size());
  std::vector<double> delays(clocks.size());
  std::vector<double> signals;
  const std::size_t first = std::clamp<std::size_t>(warm_up, 1, 4 * steps.size());
  double warm = 0;
  for (std::size_t turn = 0; turn < first + steps.size(); ++turn) {
    if (turn == first) warm = base::maximum(clocks);
    if (delay) delay(turn, clocks, delays);
    const ScheduledStep& step = steps[turn % steps.size()];
    signals.assign(step.signals, 0);
    for (const Act& act : step.acts) {
      const double batch = act.compute - act.even - act.stage - act.device;
      const double compute =
          act.even + pace.stages * act.stage + pace.batches * batch + pace.devices * act.device;
      double& clock = clocks[act.rank];
      clock += act.delay_share * delays[act.rank] + std::max(compute, 0.0) * pace.compute[act.rank];
      if (act.awaits != Act::kNone) clock = std::max(clock, signals[static_cast<std::size_t>(act.awaits)]);
      clock += act.transfer * pace.network;
      if (act.gives == Act::kNone) continue;
      double& whole = signals[static_cast<std::size_t>(act.gives_too)];
      whole = std::max(whole, signals[static_cast<std::size_t>(act.gives)] = clock);
    }
  }
  return (base::maximum(clocks) - warm) / static_cast<double>(steps.size());
}

std::vector<Stretch> Schedule::critical_path(const RealJob& job) const {
  std::vector<std::pair<Stretch, std::size_t>> links(1);  // each with the one before it
  std::vector<Moment> clocks(stage_of.size());
  std::vector<double> delays(clocks.size());
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (std::size_t rank = 0; rank < delays.size(); ++rank) delays[rank] = job.ranks[rank].steps[step].idle();
    std::vector<Moment> signals(steps[step].signals);
    for (const Act& act : steps[step].acts) {
      Moment& clock = clocks[act.rank];
      clock.time += act.delay_share * delays[act.rank] + act.compute;
      Stretch stretch{step, act.rank, act.delay_share, act.compute, act.device, act.transfer};
      if (act.awaits != Act::kNone && signals[static_cast<std::size_t>(act.awaits)].time > clock.time) {
        clock = signals[static_cast<std::size_t>(act.awaits)];
        stretch = {.step = step, .rank = act.rank, .transfer = act.transfer};
      }
      links.emplace_back(stretch, clock.link);
      clock = {clock.time + act.transfer, links.size() - 1};
      if (act.gives == Act::kNone) continue;
      signals[static_cast<std::size_t>(act.gives)] = clock;
      Moment& whole = signals[static_cast<std::size_t>(act.gives_too)];
      if (clock.time >= whole.time) whole = clock;
    }
  }
  std::vector<Stretch> path;
  for (std::size_t at = std::ranges::max(clocks, {}, &Moment::time).link; at != 0; at = links[at].second)
    path.push_back(links[at].first);
  return path;
}

}  // namespace stallmap::attribution
