#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "attribution/explorer.hpp"

namespace stallmap::plan {

/// A figure with its range. An end that nothing bounds is NaN.
struct Estimate {
  double value = NAN;
  double low = NAN;
  double high = NAN;

  static Estimate exactly(double value) { return {value, value, value}; }
  Estimate operator*(double factor) const { return {value * factor, low * factor, high * factor}; }
  Estimate operator*(const Estimate& other) const {
    return {value * other.value, low * other.low, high * other.high};
  }
  [[nodiscard]] Estimate inverse() const { return {1 / value, 1 / high, 1 / low}; }
};

/// A results file that has a timeline of steps.
struct MeasuredRun {
  /// Throws a UsageError if the record has none, or no verdict.
  MeasuredRun(std::string file, record::RunRecord run, record::Diagnosis judged,
              std::optional<attribution::Evidence> evidence);

  std::string path;
  record::RunRecord record;
  record::Diagnosis diagnosis;
  attribution::Explorer explorer;

  [[nodiscard]] std::int64_t nodes() const { return std::ssize(timeline().nodes); }
  [[nodiscard]] const attribution::Timeline& timeline() const { return explorer.timeline(); }
  /// Null if the steps are those of a real job, and not a ladder's last rung.
  [[nodiscard]] const attribution::Ladder* ladder() const {
    const auto& ladder = explorer.evidence().ladder;
    return ladder ? &*ladder : nullptr;
  }
  [[nodiscard]] double setting(const char* name) const { return record::number_of(record.settings, name); }
};
using MeasuredRuns = std::vector<std::unique_ptr<MeasuredRun>>;

/// A job's rate at any node count, from runs of it at one or more.
class Scaling {
 public:
  struct Rate {
    Estimate samples_per_s;
    std::string basis;
    std::string how;
  };

  /// Throws a UsageError if the runs are of different jobs or hardware.
  explicit Scaling(const MeasuredRuns& runs);

  [[nodiscard]] const Rate& rate(std::int64_t nodes, bool stalled) const;
  /// The fewest nodes at which that end of the rate's range reaches `wanted`; NaN if no number does.
  [[nodiscard]] double nodes_for(double wanted, bool stalled, double Estimate::*end) const;
  /// The run whose node count is nearest.
  [[nodiscard]] const MeasuredRun& nearest(std::int64_t nodes) const;
  [[nodiscard]] const MeasuredRun& largest() const { return *sizes_.rbegin()->second.run; }

 private:
  /// The runs at one node count.
  struct Size {
    const MeasuredRun* run = nullptr;
    Estimate today;
    Estimate no_stall;
    double observed = NAN;
    std::size_t repeats = 0;
  };

  [[nodiscard]] Rate synthetic(std::int64_t nodes) const;
  [[nodiscard]] Rate beyond(std::int64_t nodes) const;
  [[nodiscard]] Rate today(std::int64_t nodes) const;
  [[nodiscard]] Rate without_stall(std::int64_t nodes) const;

  std::map<std::int64_t, Size> sizes_;
  mutable std::map<std::pair<std::int64_t, bool>, Rate> known_;
};

}  // namespace stallmap::plan
