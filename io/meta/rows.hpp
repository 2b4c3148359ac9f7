#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::meta {

inline constexpr const char* kMetaProbe = "meta";

struct MetaRow : record::ByName {
  std::int64_t iteration = 0;
  std::int64_t rank = 0;
  std::string operation{};
  std::int64_t items = 0;
  double seconds = NAN;

  static constexpr const char* kDescription = "What each rank did in each phase";
  static std::vector<record::Field<MetaRow>> fields();
};

struct MetaRateRow : record::ByName {
  std::string operation{};
  double ops_per_s = NAN;
  double most_ops_per_s = NAN;
  double least_ops_per_s = NAN;
  double deviation_ops_per_s = NAN;

  static constexpr const char* kDescription = "Each operation over all repetitions";
  static std::vector<record::Field<MetaRateRow>> fields();
};

}  // namespace stallmap::meta
