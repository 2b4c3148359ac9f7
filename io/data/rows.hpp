#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "io/data/s3/request_counts.hpp"

namespace stallmap::data {

struct FetchRow : RequestCounts {
  std::int64_t rank = 0;
  std::int64_t threads = 0;
  double seconds = 0;
  std::int64_t files = 0;
  std::int64_t file_bytes = 0;
  std::int64_t bytes = 0;
  double cpu_seconds = 0;
  double paced_seconds = 0;
  std::string method;
  std::int64_t kernel_bytes = -1;
  double cached_fraction = NAN;
  double read_seconds = 0;
  double open_seconds = 0;
  double cpu_wait_seconds = NAN;
  std::string engine{};

  static constexpr const char* kDescription = "What each rank read, and the state of the page cache";
  static std::vector<record::Field<FetchRow>> fields();
};

}  // namespace stallmap::data
