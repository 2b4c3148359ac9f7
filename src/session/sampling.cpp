#include "session/sampling.hpp"

#include <algorithm>

namespace stallmap::session {
namespace {

// One rank's vote is enough for each of these.
constexpr unsigned kThisIsWarmUp = 1U;
constexpr unsigned kThisIsLast = 2U;
constexpr unsigned kPreviousWasCut = 4U;

unsigned vote(const Budget& budget, base::Seconds elapsed, int taken, int measured) {
  const base::Seconds sample = taken > 0 ? elapsed / taken : budget.expected_sample;
  const bool warm_up =
      measured == 0 && (taken < budget.warm_up_samples || elapsed + sample < budget.target / 10);
  const bool enough =
      !warm_up && measured + 1 >= budget.least_samples && elapsed + 1.5 * sample > budget.target;
  const bool no_room_for_more = elapsed + 2 * sample > budget.limit;
  return (warm_up ? kThisIsWarmUp : 0U) | (enough || no_room_for_more ? kThisIsLast : 0U);
}

}  // namespace

bool sample_in_lockstep(world::World& world, const Budget& budget, Sampler& sampler) {
  world.barrier();
  const base::TimePoint start = base::now();
  // A sample is held until the next vote shows that it was whole on every rank.
  bool holding = false;
  bool whole = true;
  int measured = 0;
  int kept = 0;
  for (int taken = 0;; ++taken) {
    world.cast_vote(whole ? vote(budget, base::now() - start, taken, measured) : kPreviousWasCut);
    whole = sampler.take(start + budget.limit);
    const unsigned votes = world.count_votes();
    if ((votes & kPreviousWasCut) != 0) return kept > 0;
    if (measured > kept) {
      sampler.keep();
      ++kept;
    }
    // That vote would come too late for the last sample, and for one that displaces the only whole one.
    const bool only_warm_up_held = holding && kept == 0;
    if (((votes & kThisIsLast) != 0 || only_warm_up_held) && world.min(whole ? 1 : 0) == 0) {
      if (only_warm_up_held) sampler.keep();
      return kept > 0;
    }
    sampler.hold();
    holding = true;
    if (measured > 0 || (votes & kThisIsWarmUp) == 0) ++measured;
    if ((votes & kThisIsLast) != 0) {
      sampler.keep();
      return measured > 0;
    }
  }
}

void run_threads(world::World& world, base::Seconds duration, int threads, std::string_view what,
                 const base::Workers::Body& body) {
  world.barrier();
  const base::TimePoint end = base::now() + duration;
  base::Workers workers(threads, body);
  world.wait(what, world::WaitOn::this_rank, [&] {
    return workers.finished() || base::now() >= end ? base::Poll{.done = true} : base::Poll::not_before(end);
  });
  finish(world, workers, what);
}

base::Seconds timed_off_main_thread(world::World& world, std::string_view what, int threads,
                                    const base::Workers::Body& body,
                                    const std::function<std::uint64_t()>& progress) {
  const auto spans = std::make_shared<std::vector<std::pair<base::TimePoint, base::TimePoint>>>(threads);
  const base::Workers workers(threads, [spans, body](int index, const base::Workers::StopFlag& stop) {
    auto& span = (*spans)[static_cast<std::size_t>(index)];
    span.first = base::now();
    body(index, stop);
    span.second = base::now();
  });
  std::uint64_t seen = progress();
  world.wait(what, world::WaitOn::this_rank, [&] {
    workers.await(std::chrono::milliseconds(50));
    const std::uint64_t before = std::exchange(seen, progress());

    return base::Poll{.done = workers.finished(), .advanced = seen != before};
  });
  const auto by_end = [](const auto& one, const auto& other) { return one.second < other.second; };
  return std::max_element(spans->begin(), spans->end(), by_end)->second -
         std::min_element(spans->begin(), spans->end())->first;
}

void pause(world::World& world, base::Seconds time) {
  const base::TimePoint end = base::now() + time;
  world.wait("a pause", world::WaitOn::this_rank,
             [&] { return base::now() >= end ? base::Poll{.done = true} : base::Poll::not_before(end); });
}

void finish(world::World& world, base::Workers& workers, std::string_view what) {
  workers.request_stop();
  world.wait(what, world::WaitOn::this_rank, [&] { return base::Poll{.done = workers.finished()}; });
}

}  // namespace stallmap::session
