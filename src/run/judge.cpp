#include "run/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "run/judge/findings.hpp"
#include "run/judge/limits.hpp"
#include "run/judge/rates.hpp"
#include "run/judge/thresholds.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

using record::Resource;
namespace threshold = run_threshold;

void add_cache_state(const RunEvidence& evidence, record::Diagnosis& diagnosis) {
  double bytes = 0;
  double cached = 0;
  for (const auto* rows : {&evidence.fetch, &evidence.pipeline_reads}) {
    for (const data::FetchRow& row : *rows) {
      if (row.bytes == 0) continue;
      bytes += static_cast<double>(row.bytes);
      cached += static_cast<double>(row.bytes) * row.cached_fraction;
      diagnosis.read_method =
          diagnosis.read_method.empty() || diagnosis.read_method == row.method ? row.method : "mixed";
    }
  }
  if (bytes > 0) diagnosis.cached_fraction = cached / bytes;
}

record::Verdict no_verdict(const std::string& reason) {
  return {{}, {}, fmt::format("No verdict: {}.", reason)};
}

bool lacks_checkpoint(const RunEvidence& evidence) {
  return evidence.record->settings.contains("checkpoint_bytes") && evidence.checkpoints.per_step == 0;
}

void add_utilisation(const RunEvidence& evidence, record::Diagnosis& diagnosis) {
  std::vector<UtilisationRow> rows;
  if (evidence.pipeline && evidence.pipeline->warmed_up) {
    const auto busy = base::each(evidence.pipeline->ranks, [](const record::StepCosts& mean) {
      return std::min(mean.compute_seconds / mean.step_seconds, 1.0);
    });
    rows.push_back({base::mean(busy), record::number_of(evidence.record->settings, "least_utilisation")});
  }
  diagnosis.tables["accelerator_utilisation"] = record::to_table(rows);
  diagnosis.single_rows.insert("accelerator_utilisation");
}

/// Why the probes cannot support shares or a verdict; empty if they can.
std::string missing_evidence(const RunEvidence& evidence) {
  const bool alone = evidence.gpu && !evidence.prep.empty() && !evidence.fetch.empty() &&
                     (evidence.ranks.size() == 1 || (evidence.network && evidence.gpu_network));
  const std::string& status = evidence.record->status;
  if (status != record::run_status::kComplete && (!alone || !evidence.pipeline || lacks_checkpoint(evidence))) {
    const char* how = status == record::run_status::kFailed    ? "failed"
                      : status == record::run_status::kRunning ? "was killed, or had got no further,"
                                                               : "was stopped";
    return fmt::format("the run {} before it had measured the whole pipeline", how);
  }
  if (!alone || !evidence.pipeline || !evidence.pipeline->warmed_up ||
      evidence.pipeline->steps < threshold::kLeastSteps) {
    return "the time allowed too few steps of the pipeline; give a longer --time, or leave it out, or use a "
           "smaller --batch-size";
  }
  return "";
}

/// Each epoch deals the files out anew, so a node's page cache must hold all of them.
bool fits_in_memory(const RunEvidence& evidence) {
  double bytes = evidence.samples() * evidence.sample_bytes;
  // A scratch set stands for the workload's, which may be far larger.
  const record::Attributes& settings = evidence.record->settings;
  if (evidence.parameter(workload::kDataProbe, "synthetic") == 1)
    bytes = std::fmax(bytes, record::number_of(settings, "files") *
                                 record::number_of(settings, "samples_per_file") * evidence.sample_bytes);
  return evidence.parameter(workload::kDataProbe, "complete") == 1 &&
         std::all_of(evidence.nodes.begin(), evidence.nodes.end(), [&](const record::NodeRow& node) {
           return bytes <= threshold::kFitsInMemory * static_cast<double>(node.memory_bytes);
         });
}

void attribute(const RunEvidence& evidence, record::Diagnosis& diagnosis) {
  const LadderTimes ladder = ladder_times(evidence);
  const record::TimeShare share = time_shares(evidence, ladder);
  const FittedModel model = fit_model(evidence, ladder, share);
  diagnosis.time_share = share;
  diagnosis.blame = blame(evidence);
  add_slow_gpus(evidence, diagnosis.findings);
  add_network_findings(evidence, diagnosis.findings);
  for (const Resource resource : {Resource::storage, Resource::cpu}) {
    const std::vector<std::string> hosts = slow_hosts(evidence, model.queues, resource);
    if (!hosts.empty()) diagnosis.findings.push_back(slow_host_finding(evidence, resource, hosts));
  }

  const bool shown_alone =
      evidence.checkpoints.per_step > (1 - threshold::kHealthyBusy) * ladder.whole ||
      std::any_of(record::kResources.begin(), record::kResources.end(), [&](Resource resource) {
        return diagnosis.alone[resource].samples_per_s <
               threshold::kHealthyBusy * evidence.job_rate(ladder.busy);
      });
  if (!shown_alone && share.busy < threshold::kHealthyBusy &&
      ladder.whole - ladder.busy < threshold::kStallStandardErrors * evidence.step_error()) {
    diagnosis.verdict = no_verdict(fmt::format(
        "the steps lost {} of their time, but to so few long ones that it may be chance; give a longer --time",
        base::format_percent(1 - share.busy)));
    return;
  }
  if (const double missed = std::abs(model.queues.step_seconds() / ladder.whole - 1);
      share.busy < threshold::kHealthyBusy && missed > threshold::kMostUnexplained) {
    diagnosis.verdict = no_verdict(
        fmt::format("the stages' own times leave {} of a step unexplained; run it again, on idle nodes",
                    base::format_percent(missed)));
    return;
  }

  const std::vector<record::Limit> limits = limits_of(evidence, model.queues, {}, share.busy);
  if (limits.front().limiter != Resource::storage && diagnosis.read_method != "memory" &&
      diagnosis.read_method != "cached" && diagnosis.cached_fraction > threshold::kMostCached) {
    diagnosis.verdict =
        no_verdict(fmt::format("the page cache served {} of the reads, so storage was not tested",
                               base::format_percent(diagnosis.cached_fraction)));
    return;
  }
  for (const Resource resource : record::kResources)
    diagnosis.what_if.push_back(what_if(evidence, model, resource, 2));
  add_details(evidence, model, diagnosis);
  if (fits_in_memory(evidence)) {
    attribution::Scale cached;
    cached.cached = 1;
    const double step = std::max(ladder.whole * model.queues.step_seconds(cached) / model.queues.step_seconds(),
                                 ladder.slowest_gpu);
    diagnosis.steady_state = {limits_of(evidence, model.queues, cached, ladder.busy / step).front(),
                              evidence.job_rate(step)};
  }
  if (limits.front().limiter == Resource::gpu) add_gpu_bound(evidence, ladder.busy, diagnosis);
  diagnosis.verdict = {limits.front(), {limits.begin() + 1, limits.end()}, ""};
  add_remedies(evidence, model, diagnosis);
  diagnosis.verdict->text = verdict_sentence(evidence, diagnosis);
}

/// What limits a job that is not the user's says little about theirs, so that comes first.
void check_against_observed(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  const double observed = record::number_of(record.settings, "observed_samples_per_s");
  const double excess = diagnosis.end_to_end / observed - 1;
  if (std::isnan(excess) || !diagnosis.verdict) return;
  const std::string rates =
      fmt::format("it made {} samples/s, and you observed {}", base::format_number(diagnosis.end_to_end),
                  base::format_number(observed));
  if (std::abs(excess) <= threshold::kReproduced) {
    diagnosis.findings.push_back(
        {"reproduced", record::Severity::info, "This run reproduces your job: " + rates + "."});
    return;
  }
  const std::string text =
      fmt::format("This run does not reproduce your job: {}, so what follows may not hold for it.", rates);
  diagnosis.verdict->text = text + " " + diagnosis.verdict->text;
  diagnosis.findings.push_back(
      {"not_reproduced", record::Severity::warn,
       text + (excess > 0
                   ? " Your loader or your step may cost more than was assumed."
                   : " Your data may be cached, or your step or your loader cheaper than was assumed.")});
}

}  // namespace

record::Diagnosis diagnose_run(const record::RunRecord& record) {
  const RunEvidence evidence(record);
  record::Diagnosis diagnosis;
  diagnosis.thresholds = threshold::all();
  diagnosis.thresholds.merge(link_thresholds());
  for (const Resource resource : record::kResources) diagnosis.alone[resource] = rate_alone(evidence, resource);
  const bool stepped = evidence.pipeline && evidence.pipeline->warmed_up;
  if (stepped && !lacks_checkpoint(evidence)) diagnosis.end_to_end = evidence.job_rate(evidence.whole_step());
  add_checkpoint_results(record, evidence.checkpoints, stepped ? evidence.whole_step() : NAN, diagnosis);
  add_utilisation(evidence, diagnosis);
  add_cache_state(evidence, diagnosis);

  if (const std::string missing = missing_evidence(evidence); missing.empty()) {
    attribute(evidence, diagnosis);
  } else if (record::number_of(record.settings, "dry_run") != 1) {
    diagnosis.verdict = no_verdict(missing);
  }
  check_against_observed(record, diagnosis);
  for (record::Finding& finding : method_findings(evidence, diagnosis))
    diagnosis.findings.push_back(std::move(finding));
  workload::add_sample_findings(record, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::run
