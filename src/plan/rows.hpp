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
    return {
        {"quantity", "",
         "What the row gives: nodes_needed, nodes, gpus, samples_per_s, wall_seconds, gpu_hours, cost, "
         "storage_bytes_per_s, network_bytes_per_s (for each node), stored_bytes, gpu_energy_j, "
         "gpu_peak_power_w, node_power_w or node_energy_j",
         &PlanRow::quantity},
        {"case", "", "today for the job as measured, or no_stall for the job with every stall removed",
         &PlanRow::stall_case},
        {"value", "", "The expected figure", &PlanRow::value},
        {"low", "", "Lower end of its range", &PlanRow::low},
        {"high", "", "Upper end of its range", &PlanRow::high},
        {"units", "", "The units of value, low and high", &PlanRow::units},
        {"basis", "",
         "What the figure rests on: given, observed, measured, modelled, interpolated, extrapolated or unknown",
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
        {"text", "", "The result in words; the wording may change", &PlanCheckRow::text}};
  }
};

struct AssumptionRow : record::ByName {
  std::string text;

  static constexpr const char* kDescription = "What the plan takes for granted";
  static std::vector<record::Field<AssumptionRow>> fields() {
    return {{"text", "", "The assumption in words; the wording may change", &AssumptionRow::text}};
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
            {"nodes", "count", "Nodes in that run", &Row::nodes},
            {"samples_per_s", "samples/s", "The rate that it measured", &Row::samples_per_s},
            {"observed_samples_per_s", "samples/s", "The real job's rate, if that was given",
             &Row::observed_samples_per_s},
            {"limiter", "", "What limited that run", &Row::limiter}};
  }
};

}  // namespace stallmap::plan
