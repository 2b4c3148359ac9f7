#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "attribution/real_job.hpp"

// Who waits for whom in a job whose ranks do more than meet all together: one with pipeline stages, tensor
// groups or experts. Times are seconds.
namespace stallmap::attribution {

/// One rank's way to the next point at which it makes a call, or has waited for one.
struct Act {
  static constexpr std::int32_t kNone = -1;

  std::uint32_t rank = 0;
  // Signals. One is given when its last act is done.
  std::int32_t gives = kNone;
  std::int32_t gives_too = kNone;  ///< that of the whole call
  std::int32_t awaits = kNone;
  /// Of the rank's own delays in this step, such as for data.
  float delay_share = 0;
  float compute = 0;
  // Of that: what it would be with all work spread evenly, and what its stage and its device add. The rest is
  // what its batch adds.
  float even = 0;
  float stage = 0;
  float device = 0;
  float transfer = 0;      ///< the wait once the signal was given
  std::uint32_t kind = 0;  ///< the same for calls that should take as long
};

struct ScheduledStep {
  std::vector<Act> acts;  ///< each after all that it depends on
  std::size_t signals = 0;
};

/// How many times as long each part takes in a replay.
struct Pace {
  double stages = 1;
  double batches = 1;
  double devices = 1;
  double network = 1;
  std::vector<double> compute{};  ///< by rank
};

/// A part of the path that held the job up.
struct Stretch {
  std::size_t step = 0;
  std::size_t rank = 0;
  double delay_share = 0;
  double compute = 0;
  double device = 0;
  double transfer = 0;
};

struct Schedule {
  struct Stage {
    std::vector<std::size_t> ranks{};
    double compute = 0;  ///< of its typical rank, in a mean step
  };
  /// What each adds to a mean step, on top of those before it.
  struct Losses {
    double bubble = 0;
    double stages = 0;
    double batches = 0;
  };
  /// Sets each rank's own delays in a step, given when it ended the one before.
  using Delays =
      std::function<void(std::size_t step, const std::vector<double>& clocks, std::vector<double>& delays)>;

  std::vector<ScheduledStep> steps;
  std::vector<std::size_t> stage_of;  ///< by rank
  std::vector<Stage> stages;
  std::size_t tensor_ranks = 1;
  double even_compute = 0;  ///< of each rank, in a mean step
  Losses losses{};
  /// Over a step with the same compute spread evenly, and each transfer as long as its like usually are.
  double slowdown = 1;

  /// The mean step when the recorded ones repeat for good. The first `warm_up` do not count, and at least one.
  [[nodiscard]] double replay(const Pace& pace, const Delays& delay = {}, std::size_t warm_up = 0) const;
  [[nodiscard]] std::vector<Stretch> critical_path(const RealJob& job) const;
};

}  // namespace stallmap::attribution
