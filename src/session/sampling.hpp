#pragma once

#include <functional>
#include <optional>

#include "base/workers.hpp"
#include "session/probe.hpp"
#include "world/world.hpp"

namespace stallmap::session {

/// One repeatable piece of work, for sample_in_lockstep().
class Sampler {
 public:
  virtual ~Sampler() = default;
  /// Does the work once. If its input has not come by `cutoff`, it must still make its collective calls, and
  /// then return false.
  virtual bool take(base::TimePoint cutoff) = 0;
  /// Holds the sample just taken, in place of the one held before.
  virtual void hold() = 0;
  /// Adds the held sample to the results.
  virtual void keep() = 0;
};

/// Collective. The sampling loop: warms up, then repeats to the budget. Every rank takes and keeps the same
/// samples, because each decision is a vote that travels during the sample; no rank goes by its own clock.
/// Returns whether the kept samples followed a warm-up. If time allowed no others, the last warm-up sample is
/// kept.
bool sample_in_lockstep(world::World& world, const Budget& budget, Sampler& sampler);

/// Collective. Starts `threads` on every rank at once, stops them after `duration` and waits for them. `what`
/// completes the phrase "waiting for ...".
void run_threads(world::World& world, base::Seconds duration, int threads, std::string_view what,
                 const base::Workers::Body& body);

/// Runs `body` on that many threads until all return, and gives the time from the first's start to the last's
/// end. The main thread sleeps meanwhile. It times out only if `progress` stands still. `body` must own all
/// that it touches.
base::Seconds timed_off_main_thread(world::World& world, std::string_view what, int threads,
                                    const base::Workers::Body& body,
                                    const std::function<std::uint64_t()>& progress);

/// Waits that long, and stays ready for a roll call.
void pause(world::World& world, base::Seconds time);

/// Stops the workers and waits until they have returned.
void finish(world::World& world, base::Workers& workers, std::string_view what);

/// Runs `work` on a thread of its own, so that a dead mount ends in a time-out that names this rank. `work`
/// must own all that it touches, since the thread may be abandoned.
template <class Work>
auto off_main_thread(world::World& world, std::string_view what, Work work) {
  const auto result =
      std::make_shared<std::optional<std::invoke_result_t<Work, const base::Workers::StopFlag&>>>();
  const base::Workers worker(
      1, [=](int /*index*/, const base::Workers::StopFlag& stop) { result->emplace(work(stop)); });
  world.wait(what, world::WaitOn::this_rank, [&] { return base::Poll{.done = worker.finished()}; });
  return std::move(result->value());
}

}  // namespace stallmap::session
