#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "attribution/judge/limits.hpp"
#include "attribution/rows.hpp"

namespace stallmap::attribution {

/// Other hardware for a measured job.
struct Scenario {
  record::ByResource<std::optional<double>> factors{};
  std::optional<std::int64_t> nodes{};
  std::optional<double> cached{};  ///< the share of the data that each node's memory holds
  std::optional<std::int64_t> workers{};
  std::vector<std::string> repaired{};
  std::vector<std::string> excluded{};  ///< and not replaced
};

/// Predicts a measured job on other hardware. The evidence must support a verdict.
class Explorer {
 public:
  explicit Explorer(Evidence evidence);

  /// Throws a UsageError if the evidence cannot say what the scenario asks, or it names an unknown host.
  [[nodiscard]] ScenarioRow row(const std::string& name, double factor, const Scenario& scenario) const;
  /// For each resource, the least that keeps its stall under 2% of a step once the other stalls are gone.
  [[nodiscard]] std::vector<LeastRow> least() const;
  [[nodiscard]] Prediction predicted(const Scale& scale) const { return predict(evidence_, model_, scale); }
  /// Empty if the evidence can say something of other node counts.
  [[nodiscard]] std::string why_not_resizable() const;
  [[nodiscard]] const Evidence& evidence() const { return evidence_; }
  [[nodiscard]] const Timeline& timeline() const { return evidence_.timeline; }
  /// With every GPU at the median one's rate, and never waiting.
  [[nodiscard]] Prediction never_waiting() const;

 private:
  [[nodiscard]] double rate(const Scale& scale) const;
  [[nodiscard]] double first_enough(record::Resource resource, const std::function<Scale(double)>& with) const;
  /// Returns the share of the ranks that remain.
  double exclude(const std::vector<std::string>& hosts, Scale& expected) const;
  void resize(const Ladder& ladder, double growth, Scale& worst, Scale& expected, Scale& best) const;

  Evidence evidence_;
  Breakdown step_;
  FittedModel model_;
};

/// For a record with that diagnosis and evidence. If nothing has judged its steps yet, this does. Throws a
/// UsageError, which says that `subject` cannot support `purpose`, if there are none or they give no verdict.
Explorer explorer_for(const record::RunRecord& record, std::optional<Evidence> evidence,
                      record::Diagnosis& diagnosis, const std::string& subject, const std::string& purpose);

}  // namespace stallmap::attribution
