#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "record/table.hpp"

namespace stallmap::stages {

struct PrepRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t threads = 0;
  double seconds = 0;
  std::int64_t samples = 0;
  std::int64_t bytes = 0;
  double cpu_seconds = 0;
  double cpu_wait_seconds = NAN;

  /// The share of the threads' time in which they neither ran nor were ready to; 0 if that is not known.
  [[nodiscard]] double blocked_share() const {
    return std::fmax(1 - (cpu_seconds + cpu_wait_seconds) / (static_cast<double>(threads) * seconds), 0);
  }

  static constexpr const char* kDescription = "What each rank prepared, from the same samples in memory";
  static std::vector<record::Field<PrepRow>> fields();
};

}  // namespace stallmap::stages
