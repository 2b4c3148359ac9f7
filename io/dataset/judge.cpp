#include "io/dataset/judge.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "io/dataset/rows.hpp"
#include "record/record.hpp"
#include "workload/judge.hpp"

namespace stallmap::dataset {

record::Diagnosis diagnose_dataset(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  std::vector<DatasetTotalRow> totals;
  const auto rows = record::stored_rows<DatasetRow>(record, kDatasetProbe, "ranks");
  const std::string folder = record::text_of(record.settings, "data");
  if (!rows.empty()) {
    DatasetTotalRow& total = totals.emplace_back();
    double seconds = 0;
    for (const DatasetRow& row : rows) {
      total.files += row.files;
      total.bytes += row.bytes;
      total.kept_files += row.kept_files;
      seconds = std::max(seconds, row.seconds);
    }
    const double wanted = record::number_of(record.settings, "files");
    const auto present = static_cast<double>(total.files + total.kept_files);
    total.complete = present == wanted ? 1 : 0;
    if (total.bytes > 0) total.bytes_per_s = static_cast<double>(total.bytes) / seconds;
    diagnosis.headline = fmt::format(
        "The data set in {} {}. This run wrote {} ({}{}){}.", folder,
        total.complete == 1
            ? "is complete"
            : fmt::format("has {} of its {}", base::format_number(present), base::counted(wanted, "file")),
        base::counted(static_cast<std::size_t>(total.files), "file"), base::format_size(total.bytes),
        total.bytes > 0 ? ", at " + base::format_size(total.bytes_per_s) + "/s" : "",
        total.kept_files > 0 ? fmt::format(", and kept {}", total.kept_files) : "");
  }
  if (record::number_of(record.settings, "dry_run") != 1 && (totals.empty() || totals[0].complete == 0)) {
    diagnosis.findings.push_back(
        {.kind = "incomplete",
         .severity = record::Severity::fail,
         .text = fmt::format(
             "The data set in {} is not whole. The same command goes on where this one stopped.", folder),
         .part = record::Part::data,
         .scope = record::Scope::job});
  }
  diagnosis.next_step =
      !totals.empty() && totals[0].complete == 1
          ? fmt::format("Measure with it: stallmap run --data {}, with the same workload options.",
                        base::shell_word(folder))
          : "Run the same command again. It goes on where this one stopped.";
  diagnosis.tables["dataset"] = record::to_table(totals);
  diagnosis.single_rows = {"dataset"};
  workload::add_workload_findings(record, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::dataset
