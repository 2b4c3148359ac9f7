#include "run/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "attribution/attribution.hpp"
#include "base/statistics.hpp"
#include "record/skip_log.hpp"
#include "run/judge/against_watched.hpp"
#include "run/judge/bubble.hpp"
#include "run/judge/findings.hpp"
#include "run/judge/rates.hpp"
#include "run/judge/thresholds.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

bool lacks_checkpoint(const RunEvidence& evidence) {
  return evidence.record->settings.contains("checkpoint_bytes") && evidence.checkpoints.per_step == 0;
}

void add_utilisation(const RunEvidence& evidence, record::Diagnosis& diagnosis) {
  std::vector<UtilisationRow> rows;
  if (evidence.pipeline && evidence.pipeline->warmed_up) {
    const auto busy = base::each(evidence.pipeline->ranks, [](const record::StepCosts& mean) {
      return std::min(mean.compute_seconds / mean.step_seconds, 1.0);
    });
    rows.push_back(
        {.fraction = base::mean(busy) /
                     (1 + std::fmax(record::number_of(evidence.record->settings, "bubble_ratio"), 0)),
         .required = record::number_of(evidence.record->settings, "least_utilisation")});
  }
  diagnosis.tables["accelerator_utilisation"] = record::to_table(rows);
  diagnosis.single_rows.insert("accelerator_utilisation");
}

/// The least share of the bytes of the data set that is in samples too large to read.
double skipped_share(const RunEvidence& evidence) {
  double skipped = 0;
  for (const auto& row :
       record::stored_rows<record::SkippedRow>(*evidence.record, workload::kDataProbe, "skipped")) {
    if (row.reason == record::skip_reason::kTooLarge)
      skipped += static_cast<double>(row.files) * static_cast<double>(base::kGiB);
  }
  return skipped / (skipped + evidence.samples() * evidence.sample_bytes);
}

/// Why the probes cannot support shares or a verdict; nothing if they can.
std::optional<record::Verdict> missing_evidence(const RunEvidence& evidence) {
  using attribution::no_verdict;
  const bool alone = evidence.gpu && !evidence.prep.empty() && !evidence.fetch.empty() &&
                     (evidence.ranks.size() == 1 || (evidence.network && evidence.gpu_network));
  const std::string& status = evidence.record->status;
  if (status != record::run_status::kComplete && (!alone || !evidence.pipeline || lacks_checkpoint(evidence))) {
    const char* how = status == record::run_status::kFailed    ? "failed"
                      : status == record::run_status::kRunning ? "was killed, or had got no further,"
                                                               : "was stopped";
    return no_verdict(fmt::format("the run {} before it had measured the whole pipeline", how), "run it again");
  }
  if (!alone || !evidence.pipeline || !evidence.pipeline->warmed_up ||
      evidence.pipeline->steps < attribution::threshold::kLeastSteps) {
    return no_verdict("the time allowed too few steps of the pipeline",
                      "give a longer --time, or leave it out, or use a smaller --batch-size");
  }
  if (evidence.pipeline->steps < std::lround(std::fmax(evidence.workers, 0)))
    return no_verdict("the time allowed fewer steps than there are workers",
                      "give a longer --time, or leave it out");
  if (skipped_share(evidence) > run_threshold::kMostSkipped)
    return no_verdict("most of the data is in samples of over 1 GiB, which were skipped",
                      "say how many samples each file holds, with --samples-per-file");
  if (evidence.record->settings.contains("watched_prep_on_other_data") &&
      workload::samples_are_unlike(*evidence.record))
    return no_verdict(
        "these samples differ in size from the watched job's, so its CPU time for each does not hold",
        "give --prep or --sample-cpu too");
  return std::nullopt;
}

}  // namespace

std::optional<attribution::Evidence> evidence_of(const record::RunRecord& record) {
  const RunEvidence evidence(record);
  if (missing_evidence(evidence)) return std::nullopt;
  return attribution_evidence(evidence);
}

record::Diagnosis diagnose_run(const record::RunRecord& record) {
  const RunEvidence evidence(record);
  record::Diagnosis diagnosis;
  diagnosis.thresholds = run_threshold::all();
  diagnosis.thresholds.merge(link_thresholds());
  for (const record::Resource resource : record::kResources)
    diagnosis.alone[resource] = rate_alone(evidence, resource);
  const bool stepped = evidence.pipeline && evidence.pipeline->warmed_up;
  if (stepped && !lacks_checkpoint(evidence)) diagnosis.end_to_end = evidence.job_rate(evidence.whole_step());
  add_checkpoint_results(record, evidence.checkpoints, stepped ? evidence.whole_step() : NAN, diagnosis);
  add_utilisation(evidence, diagnosis);
  diagnosis.read_method = evidence.read_method;
  diagnosis.cached_fraction = evidence.cached_fraction;

  const double bubble = std::fmax(record::number_of(record.settings, "bubble_ratio"), 0);
  diagnosis.alone[record::Resource::gpu].samples_per_s *= 1 + bubble;
  if (const auto missing = missing_evidence(evidence); !missing) {
    const attribution::Evidence steps = attribution_evidence(evidence);
    attribution::attribute(steps, diagnosis);
    if (bubble > 0) separate_bubble(bubble, steps, diagnosis);
    if (!diagnosis.gpu_bound.empty()) diagnosis.findings.push_back(gpu_bound_finding(evidence));
  } else if (record::number_of(record.settings, "dry_run") != 1) {
    diagnosis.verdict = missing;
  }
  attribution::check_against_observed(record.settings, diagnosis);
  for (record::Finding& finding : method_findings(evidence)) diagnosis.findings.push_back(std::move(finding));
  workload::add_sample_findings(record, diagnosis);
  set_against_watched(evidence, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::run
