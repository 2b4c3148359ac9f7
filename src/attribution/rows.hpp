#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

// The answers of `whatif`.
namespace stallmap::attribution {

struct ScenarioRow {
  std::string resource;
  double factor = NAN;
  double samples_per_s = NAN;
  double low = NAN;
  double high = NAN;
  std::string next_limiter;
  std::int64_t extrapolated = 0;

  static constexpr const char* kDescription = "The job's rate on other hardware";
  static std::vector<record::Field<ScenarioRow>> fields() {
    return {{"resource", "", "storage, cpu, network, gpu, nodes, cache or combined", &ScenarioRow::resource},
            {"factor", "ratio", "How much faster or larger; for the cache, the share of the data",
             &ScenarioRow::factor},
            {"samples_per_s", "samples/s", "The predicted rate", &ScenarioRow::samples_per_s},
            {"low", "samples/s", "Lower end of its range", &ScenarioRow::low},
            {"high", "samples/s", "Upper end of its range", &ScenarioRow::high},
            {"next_limiter", "", "What would limit the job then", &ScenarioRow::next_limiter},
            {"extrapolated", "", "1 if it is for a number of nodes that was not measured",
             &ScenarioRow::extrapolated}};
  }
};

struct LeastRow {
  std::string resource;
  double factor = NAN;
  double samples_per_s = NAN;

  static constexpr const char* kDescription = "The least of each resource that removes its stall";
  static std::vector<record::Field<LeastRow>> fields() {
    return {{"resource", "", "storage, cpu, network, gpu, ideal_cache or page_cache", &LeastRow::resource},
            {"factor", "ratio", "How much faster; for a cache, the share of the data", &LeastRow::factor},
            {"samples_per_s", "samples/s", "The job's rate with only that changed", &LeastRow::samples_per_s}};
  }
};

}  // namespace stallmap::attribution
