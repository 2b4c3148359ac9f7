#pragma once

#include <optional>
#include <vector>

#include "attribution/rows.hpp"
#include "run/judge/limits.hpp"

namespace stallmap::run {

/// Other hardware for a measured job.
struct Scenario {
  record::ByResource<std::optional<double>> factors;
  std::optional<std::int64_t> nodes;
  std::optional<double> cached;  ///< the share of the data that each node's memory holds
};

/// Predicts a measured job on other hardware. The record must have a verdict, and outlive it.
class Explorer {
 public:
  explicit Explorer(const record::RunRecord& record);

  /// Throws a UsageError if the scenario has another node count and why_not_resizable() has a reason.
  [[nodiscard]] attribution::ScenarioRow row(const std::string& name, double factor,
                                             const Scenario& scenario) const;
  /// For each resource, the least that keeps its stall under 2% of a step once the other stalls are gone.
  [[nodiscard]] std::vector<attribution::LeastRow> least() const;
  [[nodiscard]] Prediction predicted(const attribution::Scale& scale) const {
    return predict(evidence_, model_, scale);
  }
  /// Empty if the run can say something of other node counts.
  [[nodiscard]] std::string why_not_resizable() const;
  [[nodiscard]] const RunEvidence& evidence() const { return evidence_; }

 private:
  [[nodiscard]] double rate(const attribution::Scale& scale) const;
  [[nodiscard]] double first_enough(record::Resource resource,
                                    const std::function<attribution::Scale(double)>& with) const;
  void resize(double growth, attribution::Scale& worst, attribution::Scale& expected,
              attribution::Scale& best) const;

  RunEvidence evidence_;
  LadderTimes ladder_;
  FittedModel model_;
};

}  // namespace stallmap::run
