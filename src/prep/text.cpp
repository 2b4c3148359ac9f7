#include <fmt/format.h>

#include "output/json.hpp"
#include "output/layout.hpp"
#include "prep/judge.hpp"
#include "prep/rows.hpp"
#include "workload/judge.hpp"

namespace stallmap::prep {

std::string prep_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  std::vector<std::vector<std::string>> rows{
      {"threads", "samples/s", "of the GPUs' demand", "efficiency", "CPU for a sample"}};
  for (const PrepSweepRow& row : record::rows_of<PrepSweepRow>(diagnosis, "sweep")) {
    rows.push_back({std::to_string(row.threads), output::number_text(row.samples_per_s),
                    base::format_percent(row.share_of_demand), base::format_percent(row.efficiency),
                    base::format_duration(base::Seconds(row.cpu_seconds_per_sample))});
  }
  if (rows.size() == 1) return "Nothing was measured.\n";
  return fmt::format(
      "{}\n{}\nThe demand is assumed, and not measured: batches of {} in steps of {} (--batch-size, "
      "--step-time). A core is a hardware thread, and reads need some CPU too.\n",
      output::lead_text(diagnosis), output::columns(rows, ">>>>>"),
      record::number_of(record.settings, "batch_size"),
      base::format_duration(base::Seconds(record::number_of(record.settings, "step_seconds"))));
}

void add_json(output::Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  workload::add_workload_keys(summary, record, diagnosis);
  output::add_rate_keys(summary, record, diagnosis);
}

}  // namespace stallmap::prep
