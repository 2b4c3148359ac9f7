#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "record/table.hpp"

namespace stallmap::prep {

inline constexpr const char* kPrepSweepProbe = "prep_sweep";  ///< the probe of the command `prep`

struct PrepSweepRow : record::ByName {
  std::int64_t threads = 0;
  double samples_per_s = NAN;
  double cpu_seconds_per_sample = NAN;
  double efficiency = NAN;
  double share_of_demand = NAN;

  static constexpr const char* kDescription = "Prep at each thread count, on all ranks at once";
  static std::vector<record::Field<PrepSweepRow>> fields();
};

struct PrepNeedRow : record::ByName {
  double cores_per_gpu = NAN;
  std::int64_t threads = -1;
  double cores_available = NAN;
  std::int64_t extrapolated = 0;

  static constexpr const char* kDescription = "The CPU that one GPU needs for prep";
  static std::vector<record::Field<PrepNeedRow>> fields();
};

}  // namespace stallmap::prep
