#pragma once

#include <array>
#include <string>
#include <vector>

#include "record/diagnosis.hpp"
#include "record/figures.hpp"
#include "record/inventory_rows.hpp"

namespace stallmap::compare {

// Facts that a run with a verdict has. A healthy one has only the first.
inline constexpr const char* kVerdictText = "verdict text";
inline constexpr const char* kVerdictStalls = "verdict stalls";  ///< with commas, and the limiter first
inline constexpr const char* kVerdictAdvice = "verdict advice";
inline constexpr const char* kVerdictCost = "verdict cost";  ///< of following that advice

/// What can be compared of one run, or of several in the order of their start.
struct Comparable {
  std::vector<record::MetricRow> metrics;
  std::vector<record::FactRow> facts;  ///< of each host's latest run

  /// Adds a later run.
  void append(const Comparable& later);
  /// As the tables "metrics" and "facts" of a probe.
  void store(record::RunRecord& record, const char* probe) const;
  static Comparable stored(const record::RunRecord& record, const char* probe);
};

/// Empty if it has none of that name for the whole job.
std::string job_fact(const Comparable& comparable, const char* name);
/// What a collective's rate depends on besides its ranks; parts that the run does not show are empty.
std::array<std::string, 3> hardware_of(const Comparable& comparable);

Comparable comparable_of(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                         const record::Figures& figures);

}  // namespace stallmap::compare
