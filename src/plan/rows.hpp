#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

// The answers of `plan`.
namespace stallmap::plan {

namespace plan_case {
inline constexpr const char* kToday = "today";
inline constexpr const char* kNoStall = "no_stall";
}  // namespace plan_case

struct PlanRow : record::ByName {
  std::string quantity;
  std::string stall_case;
  double value = NAN;
  double low = NAN;
  double high = NAN;
  std::string units;
  std::string basis;
  std::string arithmetic;

  static constexpr const char* kDescription = "What the job will need";
  static std::vector<record::Field<PlanRow>> fields() {
    return {{"quantity", "", "A fixed word for scripts", &PlanRow::quantity},
            {"case", "", "today, or no_stall", &PlanRow::stall_case},
            {"value", "", "The expected figure", &PlanRow::value},
            {"low", "", "Lower end of its range", &PlanRow::low},
            {"high", "", "Upper end of its range", &PlanRow::high},
            {"units", "", "Of those three", &PlanRow::units},
            {"basis", "", "given, observed, measured, modelled, interpolated, extrapolated or unknown",
             &PlanRow::basis},
            {"arithmetic", "", "How the value follows, or why there is none", &PlanRow::arithmetic}};
  }
};

struct PlanCheckRow : record::ByName {
  std::string check;
  std::string stall_case;
  std::string result;
  std::string text;

  static constexpr const char* kDescription = "Whether the job keeps within each limit";
  static std::vector<record::Field<PlanCheckRow>> fields() {
    return {
        {"check", "", "deadline, budget, power_cap, storage or gpu_memory", &PlanCheckRow::check},
        {"case", "", "today or no_stall; empty if it is the same in both", &PlanCheckRow::stall_case},
        {"result", "", "yes, no, unknown, or at_risk if the limit is within the range", &PlanCheckRow::result},
        {"text", "", "For people; the wording may change", &PlanCheckRow::text}};
  }
};

struct AssumptionRow : record::ByName {
  std::string text;

  static constexpr const char* kDescription = "What the plan takes for granted";
  static std::vector<record::Field<AssumptionRow>> fields() {
    return {{"text", "", "For people; the wording may change", &AssumptionRow::text}};
  }
};

struct MeasuredSizeRow : record::ByName {
  std::string file;
  std::int64_t nodes = 0;
  double samples_per_s = NAN;
  double observed_samples_per_s = NAN;
  std::string limiter;

  static constexpr const char* kDescription = "The runs that the plan rests on";
  static std::vector<record::Field<MeasuredSizeRow>> fields() {
    using Row = MeasuredSizeRow;
    return {{"file", "", "The results file", &Row::file},
            {"nodes", "count", "In that run", &Row::nodes},
            {"samples_per_s", "samples/s", "As it measured", &Row::samples_per_s},
            {"observed_samples_per_s", "samples/s", "The real job's, if that was given",
             &Row::observed_samples_per_s},
            {"limiter", "", "Its verdict", &Row::limiter}};
  }
};

}  // namespace stallmap::plan
