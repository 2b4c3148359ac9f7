#pragma once

#include <map>
#include <string>

#include "base/clock.hpp"
#include "record/record.hpp"

namespace stallmap::session {

/// The time that a probe may take. It is the same on every rank.
struct Budget {
  base::Seconds target{};  ///< aim to end here
  base::Seconds limit{};   ///< run on up to here if there are too few samples
  int least_samples = 1;
  int warm_up_samples = 0;
  base::Seconds expected_sample{};  ///< a guess, used until one has been timed

  [[nodiscard]] Budget part(double share) const {
    return {target * share, limit * share, least_samples, warm_up_samples, expected_sample};
  }
};

/// What a probe returns on each rank. A probe only measures: `diagnose` judges and `report` prints.
struct Result {
  std::string backend;
  record::Attributes parameters;  ///< rank 0's are kept
  /// This rank's rows. Every rank returns the same tables, and the session joins them.
  std::map<std::string, record::Table> tables;
};

}  // namespace stallmap::session
