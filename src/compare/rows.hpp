#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::compare {

inline constexpr const char* kCurrentProbe = "current";

inline constexpr const char* kBaselineProbe = "baseline";

struct ChangeRow : record::ByName {
  std::string kind{};
  std::string host{};
  std::string device{};
  std::string name{};
  double old_value = NAN;
  double new_value = NAN;
  double band = NAN;

  static constexpr const char* kDescription = "Each rate beside its earlier one";
  static std::vector<record::Field<ChangeRow>> fields();
};

}  // namespace stallmap::compare
