#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "output/layout.hpp"
#include "plan/judge.hpp"
#include "plan/rows.hpp"
#include "record/lead.hpp"

namespace stallmap::plan {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct Shown {
  const char* label;
  double unit = 1;  ///< 0 for a size, which picks its own
};

Shown shown(const std::string& quantity) {
  static const std::map<std::string, Shown> all{{"nodes_needed", {"nodes needed"}},
                                                {"nodes", {"nodes"}},
                                                {"gpus", {"GPUs"}},
                                                {"samples_per_s", {"samples/s"}},
                                                {"wall_seconds", {"wall time, h", 3600}},
                                                {"gpu_hours", {"GPU-hours"}},
                                                {"cost", {"cost"}},
                                                {"storage_bytes_per_s", {"reads/s, in all", 0}},
                                                {"network_bytes_per_s", {"network/s, a node", 0}},
                                                {"stored_bytes", {"stored", 0}},
                                                {"gpu_energy_j", {"GPUs' energy, kWh", 3.6e6}},
                                                {"gpu_peak_power_w", {"GPUs' peak, kW", 1e3}},
                                                {"node_power_w", {"nodes' power, kW", 1e3}},
                                                {"node_energy_j", {"nodes' energy, kWh", 3.6e6}}};
  return all.at(quantity);
}

std::string amount(const PlanRow& row, double value) {
  const double unit = shown(row.quantity).unit;
  return std::isnan(value) ? "unknown"
         : unit == 0       ? base::format_size(value)
                           : base::format_number(value / unit);
}

std::string range(const PlanRow& row) {
  if (amount(row, row.low) == amount(row, row.high)) return "";
  return fmt::format("({} to {})", amount(row, row.low), amount(row, row.high));
}

std::string case_text(const std::string& name) {
  return name == plan_case::kNoStall ? "with no stall" : name;
}

std::string figures(const std::vector<PlanRow>& rows) {
  Rows table{{"", "today", "", "", "with no stall"}};
  std::map<std::string, Rows> steps;
  for (const PlanRow& row : rows) {
    const std::string label = shown(row.quantity).label;
    auto line = std::ranges::find_if(table, [&](const auto& cells) { return cells[0] == label; });
    if (line == table.end()) line = table.insert(line, {label});
    const char* mark = row.basis == "extrapolated"   ? "EXTRAPOLATED"
                       : row.basis == "interpolated" ? "interpolated"
                                                     : "";
    line->insert(line->end(), {amount(row, row.value), range(row), mark});
    steps[row.stall_case].push_back(
        {label, amount(row, row.value), (std::isnan(row.value) ? ": " : "= ") + row.arithmetic});
  }
  std::string text = output::columns(table, "<><<><<");
  for (const char* name : {plan_case::kToday, plan_case::kNoStall})
    text += fmt::format("\nArithmetic, {}:\n{}", case_text(name), output::columns(steps[name], "<><"));
  return text;
}

}  // namespace

std::string plan_text(const record::RunRecord& /*record*/, const record::Diagnosis& diagnosis) {
  Rows checks;
  for (PlanCheckRow row : record::rows_of<PlanCheckRow>(diagnosis, "checks")) {
    for (std::string* word : {&row.check, &row.result}) std::ranges::replace(*word, '_', ' ');
    checks.push_back({row.check, case_text(row.stall_case), row.result, row.text});
  }
  std::ranges::stable_sort(checks, {}, [](const auto& cells) { return cells[0]; });
  Rows runs{{"nodes", "samples/s", "observed", "limiter", "file"}};
  for (const auto& run : record::rows_of<MeasuredSizeRow>(diagnosis, "runs"))
    runs.push_back({std::to_string(run.nodes), output::number_text(run.samples_per_s),
                    output::number_text(run.observed_samples_per_s), record::cause_in_words(run.limiter),
                    run.file});
  std::string assumed;
  for (const auto& row : record::rows_of<AssumptionRow>(diagnosis, "assumptions"))
    assumed += "  - " + row.text + "\n";
  return fmt::format("{}\nDoes it keep within its limits?\n{}\n{}\nAssumed:\n{}\nMeasured:\n{}",
                     output::lead_text(diagnosis), output::columns(checks, "<<<<"),
                     figures(record::rows_of<PlanRow>(diagnosis, "plan")), assumed,
                     output::columns(runs, ">>><<"));
}

}  // namespace stallmap::plan
