#include "run/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/units.hpp"
#include "run/rows.hpp"
#include "workload/request.hpp"

namespace stallmap::run {
namespace {

namespace name = run_probe;
using base::Seconds;

constexpr Seconds kShortestPhase = std::chrono::milliseconds(100);
constexpr Seconds kSetUp = std::chrono::milliseconds(1500);

struct Phase {
  const char* name;
  double weight;
  int warm_up;
  int least;
  Seconds sample;
  Seconds most = Seconds::max();

  [[nodiscard]] Seconds need() const { return std::max(sample * (warm_up + least), kShortestPhase); }
};

std::array<Phase, 7> phases(const StageTimes& stages) {
  const Seconds synchronous = stages.compute + stages.reduce;
  const Seconds with_prep = std::max(synchronous, stages.prep);
  const Seconds whole =
      stages.workers == 0 ? synchronous + stages.data() : std::max(synchronous, stages.data());
  // With workers, the steps themselves show the causes, so they get the time of the rungs.
  const double rungs = stages.workers ? 0.4 : 1;
  return {{{name::kGpu, 3 * rungs, 1, 1, stages.compute},
           {name::kNetwork, 5 * rungs, 0, 1, stages.reduce},
           {name::kGpuNetwork, 8 * rungs, 1, 2, synchronous},
           // Prep that is far from limiting needs only a rough figure.
           {name::kPrep, (stages.prep < stages.compute / 20 ? 3.0 : 9.0) * rungs, 0, 0, {}},
           // Others use the same storage, so it is read flat out for a few seconds only.
           {name::kFetch, 11 * rungs, 0, 0, {}, std::chrono::seconds(5)},
           {name::kGpuNetworkPrep, stages.prep < stages.compute / 20 ? 6.0 : 15.0, 1, 2, with_prep},
           {name::kPipeline, 49, 2, std::max(4, stages.workers.value_or(0)), whole + stages.pauses}}};
}

Seconds total_need(const std::vector<Phase>& plan) {
  Seconds total{};
  for (const Phase& phase : plan) total += phase.need();
  return total;
}

/// Each phase gets its weight's share, but at least its need and at most its cap.
Seconds first_share(const std::vector<Phase>& plan, Seconds left) {
  const auto share = [](const Phase& phase, Seconds unit) {
    return std::clamp(unit * phase.weight, phase.need(), phase.most);
  };
  Seconds low{};
  Seconds high = left;
  for (int round = 0; round < 50; ++round) {
    const Seconds unit = (low + high) / 2;
    Seconds total{};
    for (const Phase& phase : plan) total += share(phase, unit);
    (total > left ? high : low) = unit;
  }
  return share(plan.front(), low);
}

[[noreturn]] void refuse(Seconds time, const std::string& reason, Seconds needed) {
  throw base::UsageError(fmt::format("--time {} is too short for {}; give --time {}s or more, or leave it out",
                                     base::format_duration(time), reason, std::ceil(needed.count())));
}

}  // namespace

std::vector<std::string> run_phases() {
  std::vector<std::string> names;
  for (const Phase& phase : phases({})) names.emplace_back(phase.name);
  return names;
}

void check_time(Seconds time, Seconds step_time, bool real_gpu) {
  const Seconds needed = kSetUp + step_time * (real_gpu ? 17 : 12);
  if (time < needed) refuse(time, "steps of " + base::format_duration(step_time), needed);
}

void check_time_for_stages(Seconds time, Seconds elapsed, const StageTimes& stages) {
  const Seconds data = stages.data();
  const Seconds needed = elapsed + kSetUp + 14 * std::max(stages.compute + stages.reduce, data);
  if (stages.reduce * 6 > time) {
    refuse(time, "an all-reduce that takes about " + base::format_duration(stages.reduce) + " here", needed);
  }
  if (data * 5 > time)
    refuse(time, "batches that take about " + base::format_duration(data) + " to load here", needed);
}

Seconds default_time(const StageTimes& stages) {
  const double steps = std::max(40, 6 * stages.workers.value_or(0));
  const Seconds step = phases(stages).back().sample;
  return std::max(workload::kUsualTime, Seconds(10 * std::ceil(steps * step.count() / 10)));
}

std::optional<session::Budget> next_budget(const std::vector<std::string>& remaining, const StageTimes& stages,
                                           Seconds left) {
  std::vector<Phase> plan;
  for (const Phase& phase : phases(stages)) {
    if (std::find(remaining.begin(), remaining.end(), phase.name) != remaining.end()) plan.push_back(phase);
  }
  if (total_need(plan) > left) {
    if (remaining.front() == name::kGpuNetworkPrep) return std::nullopt;
    std::erase_if(plan,
                  [](const Phase& phase) { return std::string_view(phase.name) == name::kGpuNetworkPrep; });
  }
  const Phase& phase = plan.front();
  Seconds target = first_share(plan, left);
  if (total_need(plan) > left) {
    // The pipeline will have too few steps whatever is done, so the stages alone must still be measured well.
    double weights = 0;
    for (const Phase& other : plan) weights += other.weight;
    const Seconds in_proportion = left * (phase.need() / total_need(plan));
    target = std::clamp(std::max(in_proportion, left * phase.weight / weights / 4), kShortestPhase, phase.most);
  }
  const Seconds spare = std::max(left - total_need(plan), Seconds(0)) / 8 + phase.sample / 2;
  // The last phase has no later one to take the time from.
  const Seconds limit = target + (plan.size() == 1 ? target / 8 : spare);
  return session::Budget{target, limit, phase.least, phase.warm_up, phase.sample};
}

std::optional<Seconds> trial_time(Seconds total, Seconds left, const StageTimes& stages, bool essential) {
  const Seconds time = std::clamp<Seconds>(total / 32, std::chrono::milliseconds(250), std::chrono::seconds(3));
  // A trial can run on for a few steps.
  const Seconds after = left - std::max(time, 3 * (stages.compute + stages.reduce));
  const Seconds kept = std::max(12 * phases(stages).back().sample, 0.45 * total) * (essential ? 0.6 : 1);
  return after > kept ? std::optional(time) : std::nullopt;
}

}  // namespace stallmap::run
