#pragma once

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

  static constexpr const char* kDescription = "What each rank prepared, from the same samples in memory";
  static std::vector<record::Field<PrepRow>> fields();
};

}  // namespace stallmap::stages
