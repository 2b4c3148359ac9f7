#include "collectives/sweep/timing.hpp"

#include "world/mpi.hpp"
#include "world/mpi_part.hpp"

namespace stallmap::sweep {
namespace {

constexpr std::size_t kMostLoopSamples = 10'000;
constexpr base::Seconds kLongOperation = std::chrono::milliseconds(1);
constexpr const char* kWhat = "the collective";

/// World::barrier() sleeps, so ranks leave it up to a millisecond apart.
void tight_barrier(world::Pulse& pulse) {
  pulse.set_waiting(true);
  if (world::uses_mpi()) world::mpi().barrier();
  pulse.set_waiting(false);
}

class Timer {
 public:
  Timer(transport::Backend& backend, const Loop& loop, world::Pulse& pulse)
      : backend_(&backend), loop_(loop), pulse_(&pulse) {}

  /// The shortest time that any rank took, which is the same on all.
  base::Seconds first_operation() {
    tight_barrier(*pulse_);
    const base::TimePoint start = base::now();
    backend_->issue(0);
    backend_->wait(*pulse_);
    double seconds = (base::now() - start).count();
    tight_barrier(*pulse_);
    if (world::uses_mpi()) seconds = world::mpi().min(seconds);
    pulse_->beat();
    return base::Seconds(seconds);
  }

  /// Marks the last `sampled` iterations.
  base::Seconds run(std::size_t iterations, std::size_t sampled) {
    const bool apart = loop_.blocking == Blocking::untimed_barrier;
    const std::size_t unmarked = iterations - sampled;
    std::size_t marks = 0;
    base::Seconds elapsed{};
    tight_barrier(*pulse_);
    base::TimePoint start = base::now();
    for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
      if (iteration == unmarked || (apart && iteration > unmarked)) backend_->mark(marks++);
      iterate(iteration);
      if (iteration >= unmarked) backend_->mark(marks++);
      pulse_->beat();
      if (!apart) continue;
      elapsed += base::now() - start;
      tight_barrier(*pulse_);
      start = base::now();
    }
    backend_->wait(*pulse_);
    return apart ? elapsed : base::now() - start;
  }

  /// Marks the end of each launch.
  base::Seconds run_graph() {
    backend_->begin_graph();
    for (std::size_t iteration = 0; iteration < loop_.iterations; ++iteration, pulse_->beat())
      iterate(iteration);
    backend_->end_graph();
    tight_barrier(*pulse_);
    const base::TimePoint start = base::now();
    backend_->mark(0);
    for (std::size_t launch = 1; launch <= loop_.graph_launches; ++launch, pulse_->beat()) {
      backend_->replay();
      backend_->mark(launch);
    }
    backend_->wait(*pulse_);
    return base::now() - start;
  }

 private:
  void iterate(std::size_t iteration) {
    if (loop_.batch == 1) {
      backend_->issue(iteration);
    } else {
      backend_->begin_batch();
      for (std::size_t turn = 0; turn < loop_.batch; ++turn, pulse_->beat())
        backend_->issue(iteration * loop_.batch + turn);
      backend_->end_batch();
    }
    if (loop_.blocking == Blocking::none) return;
    backend_->wait(*pulse_);
    if (loop_.blocking == Blocking::wait_and_barrier) tight_barrier(*pulse_);
  }

  transport::Backend* backend_;
  Loop loop_;
  world::Pulse* pulse_;
};

LoopTimes time_graph(world::World& world, transport::Backend& backend, const Loop& loop) {
  const std::size_t in_graph = loop.iterations * loop.batch;
  LoopTimes times{.samples = {}, .operations = 1 + in_graph * loop.graph_launches};
  backend.reserve_marks(loop.graph_launches + 1);
  world.barrier();
  world.blocking(kWhat, [&](world::Pulse& pulse) {
    Timer timer(backend, loop, pulse);
    timer.first_operation();
    times.mean = timer.run_graph() / (in_graph * loop.graph_launches);
    tight_barrier(pulse);
  });
  for (std::size_t launch = 0; launch < loop.graph_launches; ++launch)
    times.samples.push_back(backend.between(launch, launch + 1).count() / static_cast<double>(in_graph));
  return times;
}

}  // namespace

LoopTimes time_loop(world::World& world, transport::Backend& backend, const Loop& loop) {
  if (loop.graph_launches > 0) return time_graph(world, backend, loop);
  const std::size_t sampled = std::min(loop.iterations, kMostLoopSamples);
  const std::size_t marks_apart = loop.blocking == Blocking::untimed_barrier ? 2 : 1;
  backend.reserve_marks(marks_apart * sampled + 1);
  LoopTimes times;
  world.barrier();
  world.blocking(kWhat, [&](world::Pulse& pulse) {
    Timer timer(backend, loop, pulse);
    const bool in_one = timer.first_operation() >= kLongOperation;
    times.mean = timer.run(loop.iterations, in_one ? sampled : 0) / (loop.iterations * loop.batch);
    if (!in_one) timer.run(sampled, sampled);
    times.operations = 1 + (loop.iterations + (in_one ? 0 : sampled)) * loop.batch;
    // A rank that went on to sleep would stop serving its peers' last transfers.
    tight_barrier(pulse);
  });
  for (std::size_t sample = 0; sample < sampled; ++sample) {
    const base::Seconds time = backend.between(marks_apart * sample, marks_apart * sample + 1);
    times.samples.push_back(time.count() / static_cast<double>(loop.batch));
  }
  return times;
}

void run_untimed(world::World& world, transport::Backend& backend, std::size_t operations, bool by_graph) {
  world.barrier();
  world.blocking(kWhat, [&](world::Pulse& pulse) {
    for (std::size_t turn = 0; turn < operations; ++turn, pulse.beat()) {
      if (by_graph) backend.begin_graph();
      backend.issue(turn);
      if (by_graph) {
        backend.end_graph();
        backend.replay();
      }
      backend.wait(pulse);
    }
    tight_barrier(pulse);
  });
}

}  // namespace stallmap::sweep
