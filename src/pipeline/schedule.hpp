#pragma once

#include <optional>
#include <string>
#include <vector>

#include "probe/probe.hpp"

// How a run's time is divided. These are pure functions, so ranks that agree on the inputs agree on the plan.
namespace stallmap::pipeline {

inline constexpr core::Seconds kUsualTime = std::chrono::seconds(60);

/// The latest idea of how long each stage takes for one batch.
struct StageTimes {
  core::Seconds compute{};
  core::Seconds reduce{};
  core::Seconds prep{};
  core::Seconds fetch{};
};

/// The probes of `run`, in their order.
std::vector<std::string> run_phases();

/// Throws a UsageError, with the time needed, if `time` cannot hold enough steps of this length. A real GPU
/// needs a few more, to size its work.
void check_time(core::Seconds time, core::Seconds step_time, bool real_gpu);
/// The same for the other stages, once their times are roughly known.
void check_time_for_stages(core::Seconds time, core::Seconds elapsed, const StageTimes& stages);

/// 60 s, or more where steps are slow.
core::Seconds default_time(const StageTimes& stages);

/// The budget of the first of the phases that remain, which share the time `left`. Nothing if that phase is
/// one that the diagnosis can do without, and the others need its time.
std::optional<probe::Budget> next_budget(const std::vector<std::string>& remaining, const StageTimes& stages,
                                         core::Seconds left);

/// The time for one trial. Nothing if the pipeline could not spare it, which it must sooner for an `essential`
/// one.
std::optional<core::Seconds> trial_time(core::Seconds total, core::Seconds left, const StageTimes& stages,
                                        bool essential);

}  // namespace stallmap::pipeline
