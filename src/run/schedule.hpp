#pragma once

#include <optional>
#include <string>
#include <vector>

#include "session/probe.hpp"

namespace stallmap::run {

/// The latest idea of how long each stage takes for one batch.
struct StageTimes {
  base::Seconds compute{};
  base::Seconds reduce{};
  base::Seconds prep{};
  base::Seconds fetch{};
  /// With --workers: how many there are, or 0 for none. A worker's reads and prep follow each other.
  std::optional<int> workers{};
  base::Seconds pauses{};  ///< of the loop, in a step

  /// What the loader needs for a batch.
  [[nodiscard]] base::Seconds data() const { return workers ? prep + fetch : std::max(prep, fetch); }
};

/// The probes of `run`, in their order.
std::vector<std::string> run_phases();

/// Throws a UsageError, with the time needed, if `time` cannot hold enough steps of this length. A real GPU
/// needs a few more, to size its work.
void check_time(base::Seconds time, base::Seconds step_time, bool real_gpu);
/// The same for the other stages, once their times are roughly known.
void check_time_for_stages(base::Seconds time, base::Seconds elapsed, const StageTimes& stages);

/// 60 s, or more where steps are slow.
base::Seconds default_time(const StageTimes& stages);

/// The budget of the first of the phases that remain, which share the time `left`. Nothing if that phase is
/// one that the diagnosis can do without, and the others need its time.
std::optional<session::Budget> next_budget(const std::vector<std::string>& remaining, const StageTimes& stages,
                                           base::Seconds left);

/// The time for one trial. Nothing if the pipeline could not spare it, which it must sooner for an `essential`
/// one.
std::optional<base::Seconds> trial_time(base::Seconds total, base::Seconds left, const StageTimes& stages,
                                        bool essential);

}  // namespace stallmap::run
