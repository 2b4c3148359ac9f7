#include "run/judge/bubble.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "attribution/explorer.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/text.hpp"

namespace stallmap::run {

void separate_bubble(double ratio, const attribution::Evidence& evidence, record::Diagnosis& diagnosis) {
  using record::Resource;
  namespace threshold = attribution::threshold;
  if (!diagnosis.time_share) return;
  record::TimeShare& share = *diagnosis.time_share;
  const double lost = share.busy * ratio / (1 + ratio);
  share.busy -= lost;
  share.stall[Resource::imbalance] += lost;
  share.of_real_job = true;
  diagnosis.findings.push_back({.kind = "pipeline_bubble",
                                .text = fmt::format("The pipeline's stages stand idle for {} of a step (its "
                                                    "bubble). That is calculated, and not measured.",
                                                    base::format_percent(lost)),
                                .part = record::Part::settings,
                                .figures = {{"step_fraction", lost}}});
  if (diagnosis.what_if.empty()) return;

  const attribution::Explorer explorer(evidence);
  const auto with_bubble = [&](double left) {
    return explorer.predicted(attribution::Scale().times(Resource::gpu, (1 + left * ratio) / (1 + ratio)));
  };
  const attribution::Prediction halved = with_bubble(0.5);
  if (halved.samples_per_s >= threshold::kFreeGain * diagnosis.end_to_end) {
    diagnosis.remedies.insert(std::ranges::find_if(diagnosis.remedies,
                                                   [&](const record::Remedy& other) {
                                                     return !(other.samples_per_s > halved.samples_per_s);
                                                   }),
                              {.cost = "free",
                               .text = "Cut each step into twice as many micro-batches, or interleave the "
                                       "stages, to halve the time that stages stand idle (the bubble).",
                               .samples_per_s = halved.samples_per_s,
                               .low = std::min(halved.low, with_bubble(0.75).low),
                               .high = halved.high,
                               .setting = "micro_batches"});
  }
  record::Verdict& verdict = diagnosis.verdict.value();
  const double without = with_bubble(0).samples_per_s;
  const bool was_healthy = verdict.limit.limiter == Resource::gpu && !verdict.limit.names_any();
  const double other_gain =
      explorer.predicted(attribution::Scale().without(verdict.limit.limiter.value())).samples_per_s;
  if (share.busy >= threshold::kHealthyBusy) return;
  if (!was_healthy && other_gain >= without) {
    if (without >= threshold::kAlsoGain * diagnosis.end_to_end)
      verdict.also.push_back({.limiter = Resource::imbalance, .hosts = {}});
    return;
  }
  if (!was_healthy) verdict.also.insert(verdict.also.begin(), verdict.limit);
  verdict.limit = {.limiter = Resource::imbalance, .hosts = {}};
  verdict.property = "bubble";
  verdict.detail = fmt::format("Without that it would make {} samples/s.{}", base::format_number(without),
                               was_healthy ? "" : " Apart from that: " + verdict.text);
  verdict.text = fmt::format(
      "Idle time between pipeline stages limits this job to {} samples/s: {} of each step is lost to it.",
      base::format_number(diagnosis.end_to_end), base::format_percent(lost));
  diagnosis.gpu_bound.clear();
}

}  // namespace stallmap::run
