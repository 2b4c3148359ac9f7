#include "gpu/trial_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace stallmap::gpu {

base::Seconds TrialRunner::run(Trial& trial, const std::string& test, std::size_t parameter,
                               base::TimePoint end) {
  constexpr double kSamplesWanted = 16;
  // A launch blocks once about a thousand are queued, and would then have no deadline.
  constexpr double kMostLaunches = 256;
  // The first launch loads the kernel and wakes the clocks.
  if (trial.repeatable()) await(trial.start(1));
  const base::Seconds sample_time = std::min((end - base::now()) / kSamplesWanted, world_->timeout() / 8);

  base::Seconds best = base::Seconds::max();
  base::Seconds last{};
  std::size_t launches = 1;
  bool sized = false;
  const std::size_t first_row = samples_.size();
  while (samples_.size() == first_row || base::now() + last < end) {
    const base::Stopwatch watch;
    await(trial.start(launches));
    last = watch.wall();
    const base::Seconds elapsed = std::max(trial.elapsed(), base::Seconds(1e-6));
    const std::size_t timed = std::exchange(launches, 1);
    best = std::min(best, elapsed / timed);
    if (trial.repeatable())
      launches = static_cast<std::size_t>(std::clamp(sample_time / best, 1.0, kMostLaunches));
    // A lone launch that is short includes the time to start it, so it only sizes the others.
    if (!std::exchange(sized, true) && launches > 1) continue;
    const double work = trial.work() * static_cast<double>(timed);
    // Short samples are joined, so that the rows stay few however long the trial is.
    if (samples_.size() > first_row && samples_.back().seconds < sample_time.count() / 2) {
      samples_.back().launches += static_cast<std::int64_t>(timed);
      samples_.back().work += work;
      samples_.back().seconds += elapsed.count();
    } else {
      samples_.push_back({.rank = world_->rank(),
                          .test = test,
                          .parameter = static_cast<std::int64_t>(parameter),
                          .launches = static_cast<std::int64_t>(timed),
                          .work = work,
                          .seconds = elapsed.count()});
    }
  }
  await(trial.start_check());
  if (const std::uint64_t wrong = trial.wrong_values(); wrong > 0) {
    throw base::GpuFault({"wrong_data"},
                         fmt::format("{} gave wrong data: {} in the test of {}; have it checked", gpu_,
                                     base::counted(wrong, "value was wrong", "values were wrong"), what_));
  }
  return best;
}

session::Result TrialRunner::result(const char* parameter) const {
  return {"cuda", {{"parameter", parameter}}, {{"samples", record::to_table(samples_)}}};
}

void TrialRunner::await(const device::Event& event) {
  world_->wait_for_gpu([&] { return event.poll(); });
}

}  // namespace stallmap::gpu
