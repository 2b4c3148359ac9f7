#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "gpu/judge.hpp"
#include "gpu/rows.hpp"
#include "health/judge.hpp"
#include "output/layout.hpp"

namespace stallmap::gpu {
namespace {

namespace name = gpu_probe;
using Rows = std::vector<std::vector<std::string>>;

std::string rate_text(double value, const std::string& units) {
  if (std::isnan(value)) return "-";
  if (units != "FLOP/s") return base::format_rate(value);
  const auto [unit, prefix] = value >= 1e12  ? std::pair(1e12, "T")
                              : value >= 1e9 ? std::pair(1e9, "G")
                                             : std::pair(1e6, "M");
  return fmt::format("{} {}FLOP/s", base::format_number(value / unit), prefix);
}

/// One model's results, with the slowest device's row standing for each test.
struct Model {
  std::string title;
  std::vector<GpuResultRow> tests{};
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::size_t> place{};
  std::size_t devices = 0;

  void add(const GpuResultRow& row) {
    const auto [entry, added] = place.try_emplace({row.probe, row.test, row.parameter}, tests.size());
    if (added) tests.push_back(row);
    if (row.value < tests[entry->second].value) tests[entry->second] = row;
    devices += entry->second == 0 ? 1 : 0;
  }
};

std::string model_text(const Model& model) {
  const bool several = model.devices > 1;
  Rows rows{{"", several ? "median" : "rate", "peak", "of peak", several ? "slowest" : ""}};
  Rows sweeps;
  for (const GpuResultRow& row : model.tests) {
    const char* sweep = row.probe == name::kWorkingSet ? "working set"
                        : row.probe == name::kStride   ? "stride"
                        : row.probe == name::kInFlight ? "in flight on an SM"
                                                       : nullptr;
    if (sweep != nullptr) {
      if (sweeps.empty() || sweeps[sweeps.size() - 2].front() != sweep)
        sweeps.insert(sweeps.end(), {{sweep}, {"  copy"}});
      sweeps[sweeps.size() - 2].push_back(base::format_size(row.parameter));
      sweeps.back().push_back(base::format_rate(row.fleet_median));
    } else if (row.test != "growing") {
      const std::string label = row.test == "sustained" ? fmt::format("{}, n = {}", row.probe, row.parameter)
                                                        : row.probe + " " + row.test;
      rows.push_back({label, rate_text(row.fleet_median, row.units), rate_text(row.peak, row.units),
                      std::isnan(row.peak) ? "-" : base::format_percent(row.fleet_median / row.peak),
                      several ? fmt::format("{} of the median, on {}",
                                            base::format_ratio(row.value / row.fleet_median), row.host)
                              : ""});
    }
  }
  const bool host = model.tests.front().probe == name::kHostStream;
  return fmt::format("\n{}, {}\n{}{}{}", model.title, base::counted(model.devices, host ? "NUMA node" : "GPU"),
                     output::columns(rows, "<>>><"), sweeps.empty() ? "" : "\n",
                     output::columns(sweeps, "<" + std::string(32, '>')));
}

std::string roofline_text(const std::vector<RooflineRow>& rooflines) {
  Rows rows;
  for (const RooflineRow& row : rooflines) {
    rows.push_back(
        {row.model, row.precision, "ridge at " + base::format_number(row.ridge_flops_per_byte) + " FLOP/byte"});
    if (row.step_bound.empty()) continue;
    rows.back().push_back(fmt::format("the step, at {}, is {}-bound and takes {} or more",
                                      base::format_number(row.step_flops_per_byte), row.step_bound,
                                      base::format_duration(base::Seconds(row.least_step_seconds))));
  }
  return rows.empty() ? ""
                      : "\nRoofline: work with fewer operations a byte than the ridge waits for memory\n" +
                            output::columns(rows, "<<<<");
}

}  // namespace

std::string gpu_text(const record::RunRecord& /*record*/, const record::Diagnosis& diagnosis) {
  std::string text = output::lead_text(diagnosis);
  if (!diagnosis.tables.contains("results")) return text;
  std::map<std::pair<bool, std::string>, Model> models;
  for (const GpuResultRow& row : record::from_table<GpuResultRow>(diagnosis.tables.at("results"))) {
    models.try_emplace({row.probe == name::kHostStream, row.model}, Model{row.model}).first->second.add(row);
  }
  for (const auto& entry : models) text += model_text(entry.second);
  return text + roofline_text(record::from_table<RooflineRow>(diagnosis.tables.at("roofline"))) +
         health::faulty_gpus_text(diagnosis);
}

}  // namespace stallmap::gpu
