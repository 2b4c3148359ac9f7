#pragma once

#include <string>
#include <vector>

#include "record/diagnosis.hpp"
#include "record/record.hpp"
#include "watch/judge/dependencies.hpp"
#include "watch/judge/history.hpp"

namespace stallmap::watch {

/// The steps that a verdict rests on: the latest that all ranks have, after the warm-up and after the last
/// change, without those that compiled.
struct Selection {
  explicit Selection(const record::RunRecord& record);

  History history;
  std::vector<TrainerRow> all_trainers;
  std::vector<TrendRow> changes;

  /// Those that have these steps, in the order of their ranks.
  std::vector<TrainerRow> trainers;
  std::vector<std::vector<Costs>> steps;  ///< for each of them
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
  /// The ranks of which no part came, or none with these steps.
  std::vector<int> missing;
  /// Whether these are a few steps from a profiler.
  bool sampled = false;
  /// Only if most steps have calls that need them.
  std::optional<Dependencies> dependencies;

  /// Whether most steps have it, on any rank.
  [[nodiscard]] bool usually(double Costs::*count) const;
  /// Whether the ranks have no process group, and so may be jobs of their own.
  [[nodiscard]] bool separate() const { return all_trainers.size() > 1 && all_trainers.front().world_size < 2; }
  /// Why there is no verdict; nothing if the steps can be attributed.
  [[nodiscard]] std::optional<record::Verdict> obstacle() const;
};

}  // namespace stallmap::watch
