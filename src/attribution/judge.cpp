#include <fmt/format.h>

#include <algorithm>

#include "attribution/attribution.hpp"
#include "attribution/judge/conclusions.hpp"
#include "attribution/judge/hosts.hpp"
#include "attribution/judge/limits.hpp"
#include "attribution/judge/pipeline.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

/// Whether the stall shows outside the steps too, so that a few long ones cannot be all there is to it.
bool shown_alone(const Evidence& evidence, const Breakdown& step) {
  if (evidence.timeline.checkpoints.per_step > (1 - threshold::kHealthyBusy) * step.whole) return true;
  if (const auto& job = evidence.timeline.job)
    return job->known_pause_seconds() > threshold::kMainPart * (step.whole - step.busy);
  return evidence.ladder &&
         std::ranges::any_of(evidence.ladder->alone.values, [&](const std::vector<double>& seconds) {
           return threshold::kHealthyBusy * base::maximum(seconds) > step.busy;
         });
}

/// Why no stall can be named; nothing if one can, or if there is none.
std::optional<record::Verdict> doubt_about(const Evidence& evidence, const Breakdown& step,
                                           const FittedModel& model) {
  if (evidence.timeline.steps_taken < 2)
    return no_verdict("only one step was seen, and it need not be like the others", evidence.hints.more_steps);
  if (step.share.busy >= threshold::kHealthyBusy) return std::nullopt;
  const std::string lost = base::format_percent(1 - step.share.busy);
  if (!shown_alone(evidence, step) &&
      step.whole - step.busy < threshold::kStallStandardErrors * evidence.timeline.step_error()) {
    return no_verdict(
        fmt::format("the steps lost {} of their time, but in so few long steps that it may be chance", lost),
        evidence.hints.more_steps);
  }
  const bool mostly_unseen = step.unseen / step.whole > base::maximum(step.share.stall.values);
  if (const auto& job = evidence.timeline.job; mostly_unseen && job && !job->doubt_about_compute.empty())
    return no_verdict(job->doubt_about_compute, evidence.hints.see_compute);
  if (mostly_unseen)
    return no_verdict(
        fmt::format("the steps lost {} of their time, and the largest part of that has no recorded cause",
                    lost),
        evidence.hints.try_again);
  if (const double missed = std::abs(model.queues.step_seconds() / step.whole - 1);
      missed > threshold::kMostUnexplained) {
    return no_verdict(fmt::format("the times of reading, prep and compute leave {} of a step unexplained",
                                  base::format_percent(missed)),
                      evidence.hints.try_again);
  }
  return std::nullopt;
}

/// The same, once the limiter is known.
std::optional<record::Verdict> doubt_about(const Evidence& evidence, const Breakdown& step,
                                           const record::Limit& limit) {
  if (evidence.ladder && limit.limiter != Resource::storage &&
      evidence.ladder->cached_share > threshold::kMostCached) {
    return no_verdict(fmt::format("the page cache served {} of the reads, so storage was not tested",
                                  base::format_percent(evidence.ladder->cached_share)),
                      "use more data, on a file system that allows direct I/O");
  }
  const bool rests_on_compute = limit.limiter == Resource::gpu || limit.limiter == Resource::network ||
                                limit.limiter == Resource::imbalance;
  const auto& job = evidence.timeline.job;
  if (job && rests_on_compute && !job->doubt_about_compute.empty())
    return no_verdict(job->doubt_about_compute, evidence.hints.see_compute);
  if (job && limit.limiter == Resource::network && !job->doubt_about_network.empty()) {
    return no_verdict(
        fmt::format("communication takes {} of a step, but {}",
                    base::format_percent(step.share.stall[Resource::network]), job->doubt_about_network),
        "record all the ranks");
  }
  if (limit.limiter == Resource::gpu && !limit.names_any() && step.share.busy < threshold::kHealthyBusy) {
    return no_verdict(
        fmt::format("the ranks wait {} of a step for each other's compute, but {}",
                    base::format_percent(step.share.stall[Resource::gpu]),
                    job && !job->knows_shapes ? "their batches' sizes were not seen, so none is called slow"
                                              : "no GPU is steadily slower"),
        "test the GPUs by themselves, with stallmap gpu");
  }
  if (limit.limiter == Resource::imbalance && evidence.timeline.schedule &&
      kind_of_imbalance(evidence.timeline) == "stage") {
    if (const std::string doubt = doubt_about_stage(evidence.timeline); !doubt.empty())
      return no_verdict(doubt, "test that hardware with stallmap gpu, or give it another stage");
  }
  return std::nullopt;
}

record::SteadyState steady_state(const Evidence& evidence, const Breakdown& step, const FittedModel& model) {
  Scale cached;
  cached.cached = 1;
  const double seconds =
      std::max(step.whole * model.queues.step_seconds(cached) / model.queues.step_seconds(), step.slowest_gpu);
  return {.limit = limits_of(evidence, model.queues, cached, step.busy / seconds).front(),
          .samples_per_s = evidence.timeline.job_rate(seconds)};
}

void add_verdict(const Evidence& evidence, const Breakdown& step, const FittedModel& model,
                 record::Diagnosis& diagnosis) {
  diagnosis.verdict = doubt_about(evidence, step, model);
  if (diagnosis.verdict) return;
  const std::vector<record::Limit> limits = limits_of(evidence, model.queues, {}, step.share.busy);
  diagnosis.verdict = doubt_about(evidence, step, limits.front());
  if (diagnosis.verdict) return;
  for (const Resource resource : record::causes(evidence.timeline.job.has_value()))
    diagnosis.what_if.push_back(what_if(evidence, model, resource, 2));
  add_details(evidence, model, diagnosis);
  if (evidence.timeline.data_fits_in_memory) diagnosis.steady_state = steady_state(evidence, step, model);
  if (evidence.ladder && limits.front().limiter == Resource::gpu)
    diagnosis.gpu_bound = evidence.ladder->gpu_bound;
  diagnosis.verdict = {.limit = limits.front(), .also = {limits.begin() + 1, limits.end()}, .text = ""};
  (evidence.timeline.job ? add_job_remedies : add_remedies)(evidence, model, diagnosis);
  evidence.timeline.job ? word_job_verdict(evidence, model, diagnosis)
                        : word_verdict(evidence.timeline, diagnosis);
}

}  // namespace

record::Verdict no_verdict(const std::string& reason, const std::string& advice) {
  return {.limit = {},
          .also = {},
          .text = fmt::format("No verdict: {}.", reason),
          .advice = base::as_sentence(advice)};
}

void attribute(const Evidence& evidence, record::Diagnosis& diagnosis) {
  const Timeline& timeline = evidence.timeline;
  diagnosis.thresholds.merge(threshold::all());
  diagnosis.end_to_end = timeline.job_rate(timeline.whole_step());
  // One step of a trace shows where its time went, if not that the next would be like it.
  if (timeline.steps_taken < threshold::kLeastSteps && !(timeline.job && timeline.job->sampled)) {
    diagnosis.verdict = no_verdict("there are too few steps", evidence.hints.more_steps);
    return;
  }
  if (!(diagnosis.end_to_end > 0)) {
    diagnosis.verdict = no_verdict("the size of a batch was not recorded", "");
    return;
  }
  const auto meeting = meeting_of(timeline);
  const Breakdown step = breakdown_of(evidence, *meeting);
  const FittedModel model = fit_model(evidence, meeting, step);
  diagnosis.time_share = step.share;
  diagnosis.blame = blame(timeline, *meeting);
  add_findings(evidence, step, model, diagnosis.findings);
  if (timeline.schedule) add_parallelism(timeline, diagnosis);
  add_verdict(evidence, step, model, diagnosis);
}

}  // namespace stallmap::attribution
