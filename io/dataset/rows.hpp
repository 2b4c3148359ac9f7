#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "record/table.hpp"

namespace stallmap::dataset {

inline constexpr const char* kDatasetProbe = "dataset";

struct DatasetRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t kept_files = 0;
  double seconds = 0;

  static constexpr const char* kDescription = "What each rank did for the data set";
  static std::vector<record::Field<DatasetRow>> fields();
};

struct DatasetTotalRow : record::ByName {
  std::int64_t complete = 0;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t kept_files = 0;
  double bytes_per_s = NAN;

  static constexpr const char* kDescription = "The data set as a whole";
  static std::vector<record::Field<DatasetTotalRow>> fields();
};

}  // namespace stallmap::dataset
