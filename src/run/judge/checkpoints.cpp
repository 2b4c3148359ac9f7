#include "run/judge/checkpoints.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "record/outliers.hpp"
#include "record/record.hpp"
#include "run/judge/evidence.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {
namespace {

void add_restore(const record::RunRecord& record, CheckpointCostRow& cost,
                 std::vector<record::Finding>& findings) {
  data::RequestCounts requests;
  double bytes = 0;
  bool part = false;
  bool cached = false;
  for (const RestoreRow& row : record::stored_rows<RestoreRow>(record, run_probe::kCheckpoint, "restores")) {
    if (row.read_bytes <= 0) continue;
    cost.restore_seconds = std::fmax(cost.restore_seconds, row.seconds * static_cast<double>(row.bytes) /
                                                               static_cast<double>(row.read_bytes));
    part = part || row.read_bytes < row.bytes;
    cached = cached || !(row.cached_fraction <= run_threshold::kNotableCached);
    bytes += static_cast<double>(row.read_bytes);
    requests.add(row);
  }
  if (bytes == 0) return;
  cost.restore_bytes_per_s = static_cast<double>(cost.bytes) / cost.restore_seconds;
  findings.push_back(
      {.kind = "checkpoint_restore",
       .text = fmt::format("Restoring it takes {}{}, at {}/s, if each writer reads its own part.{}",
                           base::format_duration(base::Seconds(cost.restore_seconds)),
                           part ? " (scaled up from a part)" : "", base::format_size(cost.restore_bytes_per_s),
                           cached ? " This node's cache may have served it." : ""),
       .part = record::Part::storage,
       .figures = {{"restore_seconds", cost.restore_seconds},
                   {"restore_bytes_per_s", cost.restore_bytes_per_s}}});
  std::ranges::copy(data::retry_findings(requests, "read a checkpoint from"), std::back_inserter(findings));
  requests = {};
  for (const CheckpointRow& row : record::stored_rows<CheckpointRow>(record, run_probe::kCheckpoint, "writes"))
    requests.add(row);
  std::ranges::copy(data::retry_findings(requests, "write a checkpoint to"), std::back_inserter(findings));
}

}  // namespace

CheckpointEvidence::CheckpointEvidence(const record::RunRecord& record) {
  const auto rows = record::stored_rows<CheckpointRow>(record, run_probe::kCheckpoint, "writes");
  if (rows.empty()) return;
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  cost.every_steps = record::number_of(record.find_probe(run_probe::kCheckpoint)->parameters, "every_steps");
  std::map<std::int64_t, double> pauses;
  std::vector<double> fastest(ranks.size(), NAN);
  std::vector<double> paused;
  for (const CheckpointRow& row : rows) {
    if (row.rank == 0 && row.between_steps == 1) paused.push_back(row.pause_seconds);
    if (row.checkpoint == 0) cost.bytes += row.bytes;
    if (row.written_bytes <= 0) continue;
    const double whole = row.seconds * static_cast<double>(row.bytes) / static_cast<double>(row.written_bytes);
    pauses[row.checkpoint] = std::max(pauses[row.checkpoint], whole);
    double& own = fastest.at(static_cast<std::size_t>(row.rank));
    own = std::fmin(own, whole);
    if (row.written_bytes < row.bytes) cost.extrapolated = 1;
  }
  const std::vector<double> series = base::each(pauses, [](const auto& entry) { return entry.second; });
  const double writing = series.empty() && cost.bytes == 0 ? 0 : base::mean(series);
  cost.pause_seconds =
      writing +
      std::fmax(record::number_of(record.find_probe(run_probe::kCheckpoint)->parameters, "further_seconds"), 0);
  cost.bytes_per_s = static_cast<double>(cost.bytes) / writing;
  per_step = cost.pause_seconds / cost.every_steps;
  if (!paused.empty()) paused_per_step = base::mean(paused) / cost.every_steps;
  // One write shows nothing of how writes vary.
  const bool several = std::ssize(series) >= run_threshold::kLeastCheckpointsForError;
  error_per_step = several ? base::standard_error(series) / cost.every_steps : 0;
  if (!several || cost.extrapolated == 1)
    error_per_step += run_threshold::kCheckpointDoubt * writing / cost.every_steps;
  // Writers of one file system end in turn, so a host must be far behind, and in every one of several.
  if (series.size() > 1 &&
      std::none_of(fastest.begin(), fastest.end(), [](double time) { return std::isnan(time); }))
    slow_hosts =
        record::like_hosts(record::Measure::cost, ranks, fastest).below(1 / run_threshold::kSlowWriter);
}

void add_checkpoint_results(const record::RunRecord& record, const CheckpointEvidence& evidence,
                            double step_seconds, record::Diagnosis& diagnosis) {
  std::vector<CheckpointCostRow> rows;
  if (evidence.per_step > 0) {
    CheckpointCostRow& cost = rows.emplace_back(evidence.cost);
    cost.share = evidence.per_step / step_seconds;
    const record::Attributes& parameters = record.find_probe(run_probe::kCheckpoint)->parameters;
    diagnosis.findings.push_back(
        {.kind = "checkpoint",
         .text = fmt::format(
             "A checkpoint{} pauses the job for {}{}, every {}{}.",
             cost.bytes > 0 ? " of " + base::format_size(cost.bytes) : "",
             base::format_duration(base::Seconds(cost.pause_seconds)),
             cost.extrapolated == 1 ? " (scaled up from the part that there was time and space for)" : "",
             base::counted(cost.every_steps, "step"),
             std::isnan(cost.share)
                 ? ""
                 : fmt::format(": {} of its time{}", base::format_percent(cost.share),
                               record.settings.contains("num_workers") ? "" : ", which is charged to storage")),
         .part = record::Part::storage,
         .figures = {{"checkpoint_bytes", static_cast<double>(cost.bytes)},
                     {"pause_seconds", cost.pause_seconds},
                     {"every_steps", cost.every_steps},
                     {"step_fraction", cost.share}}});
    add_restore(record, cost, diagnosis.findings);
    if (cost.bytes > 0 && record::number_of(parameters, "in_scratch") == 1) {
      diagnosis.findings.push_back(
          {.kind = "checkpoint_in_scratch",
           .severity = record::Severity::warn,
           .text = fmt::format(
               "Checkpoints went to {}; give --checkpoint-dir to measure the storage that your job writes to.",
               record::text_of(parameters, "folder")),
           .part = record::Part::settings});
    }
  }
  diagnosis.tables["checkpoint"] = record::to_table(rows);
  diagnosis.single_rows.insert("checkpoint");
}

}  // namespace stallmap::run
