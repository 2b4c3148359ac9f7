#pragma once

#include "plan/judge.hpp"
#include "plan/rows.hpp"

namespace stallmap::plan {

/// The plan's figures with today's stall, or without any.
struct PlanFigures {
  PlanFigures(const Scaling& scaling, const Requirement& requirement, bool stalled);

  std::string name;  ///< of the case
  std::int64_t nodes = 0;
  const MeasuredRun* run = nullptr;  ///< the nearest in size
  std::vector<PlanRow> rows;

  /// All NaN if there is no such row.
  [[nodiscard]] Estimate of(const std::string& quantity) const;

 private:
  Estimate add(const char* quantity, const Estimate& figure, const char* units, const std::string& basis,
               const std::string& arithmetic);
  void choose_nodes(const Scaling& scaling, const Requirement& requirement, bool stalled);
  void add_demands(const Scaling::Rate& rate, const Requirement& requirement);
  void add_power(const Scaling::Rate& rate, const Requirement& requirement, bool stalled);
};

/// Adds the checks of one case: its storage, and each limit that was given.
void check_limits(const PlanFigures& figures, const Requirement& requirement,
                  std::vector<PlanCheckRow>& checks);
PlanCheckRow check_gpu_memory(const MeasuredRun& run, const Requirement& requirement);

}  // namespace stallmap::plan
