#include <fmt/format.h>

#include <algorithm>

#include "attribution/judge/conclusions.hpp"
#include "attribution/judge/hosts.hpp"
#include "attribution/judge/limits.hpp"
#include "attribution/judge/pipeline.hpp"
#include "base/host_list.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

const char* noun(const Timeline& timeline, Resource resource) {
  if (resource == Resource::network && timeline.mixed_collectives) return "the network";
  if (timeline.job && resource == Resource::gpu && !timeline.job->on_gpus) return "compute";
  if (timeline.job && resource == Resource::cpu && timeline.job->only_waits_for_cpus())
    return "waiting for a CPU";
  if (timeline.schedule && resource == Resource::imbalance) {
    const std::string kind = kind_of_imbalance(timeline);
    return kind == "stage"    ? "a long pipeline stage"
           : kind == "bubble" ? "the pipeline's bubble"
                              : "uneven work";
  }
  constexpr std::array kNouns{"storage",     "CPU prep",      "the all-reduce",
                              "the GPU",     "checkpointing", "the training process",
                              "uneven work", "the loader"};
  return kNouns.at(static_cast<std::size_t>(resource));
}

const char* doubled(Resource resource) {
  constexpr std::array kPhrases{"twice the read rate", "twice the CPU", "twice the network rate",
                                "a GPU twice as fast"};
  return kPhrases.at(static_cast<std::size_t>(resource));
}

std::string subject(const Timeline& timeline, const record::Limit& limit) {
  const Resource resource = limit.limiter.value();
  const char* slow_device = !timeline.job           ? "a slow GPU or its copies"
                            : timeline.job->on_gpus ? "a slow GPU"
                                                    : "slow compute";
  const char* name = resource == Resource::gpu && limit.names_any() ? slow_device : noun(timeline, resource);
  if (limit.hosts.empty() && !limit.ranks.empty())
    return fmt::format("{} on {}", name, base::rank_list(limit.ranks));
  if (!limit.ranks.empty())
    return fmt::format("{} on {} ({})", name, base::host_list(limit.hosts), base::rank_list(limit.ranks));
  if (!limit.hosts.empty()) return fmt::format("{} on {}", name, base::host_list(limit.hosts));
  if (timeline.nodes.front().host.empty() || (timeline.schedule && resource == Resource::imbalance))
    return name;
  if (timeline.nodes.size() == 1) return fmt::format("{} on {}", name, timeline.nodes.front().host);
  return fmt::format("{} across the {} nodes", name, timeline.nodes.size());
}

std::string rate_text(base::SamplesPerSecond rate) {
  // More than three digits would claim a precision that no run has.
  const double unit = std::pow(10.0, std::floor(std::log10(rate)) - 2);
  return base::format_number(std::round(rate / unit) * unit) + " samples/s";
}

std::string remedy(const Timeline& timeline, const record::Diagnosis& diagnosis, Resource resource) {
  const record::WhatIf& what_if = diagnosis.what_if.at(static_cast<std::size_t>(resource));
  return fmt::format(
      "{} would give {} (+{}), and {} would {} be the limit",
      resource == Resource::cpu && has_idle_cpus(timeline) && diagnosis.verdict.value().property != "waits"
          ? "twice the prep threads (there are idle CPUs)"
      : resource == Resource::storage && timeline.checkpoints.per_step > 0 ? "twice the read and write rates"
                                                                           : doubled(resource),
      rate_text(what_if.samples_per_s),
      base::format_percent(std::max(what_if.samples_per_s / diagnosis.end_to_end - 1, 0.0)),
      noun(timeline, what_if.next_limiter), what_if.next_limiter == resource ? "still" : "then");
}

bool ends_with_first_epoch(const record::Diagnosis& diagnosis) {
  return diagnosis.steady_state && diagnosis.verdict.value().limit.limiter == Resource::storage &&
         diagnosis.steady_state->limit.limiter != Resource::storage;
}

std::string later_epochs(const Timeline& timeline, const record::Diagnosis& diagnosis) {
  if (!ends_with_first_epoch(diagnosis)) return "";
  const record::SteadyState& later = diagnosis.steady_state.value();
  return fmt::format(
      "; the data fits in memory, so this stall ends with the first epoch, after which {} limits it to {}",
      noun(timeline, later.limit.limiter.value()), rate_text(later.samples_per_s));
}

std::string as_sentence(std::string text) {
  if (text.front() >= 'a') text.front() = static_cast<char>(text.front() - 'a' + 'A');
  return text + ".";
}

}  // namespace

std::string first_epoch_only(const record::Diagnosis& diagnosis) {
  return ends_with_first_epoch(diagnosis) ? " Only the first epoch would gain, so a job of many needs none."
                                          : "";
}

std::string job_sentence(const Evidence& evidence, const FittedModel& model,
                         const record::Diagnosis& diagnosis) {
  const Timeline& timeline = evidence.timeline;
  const record::Verdict& verdict = diagnosis.verdict.value();
  const record::TimeShare& share = diagnosis.time_share.value();
  const Resource limiter = verdict.limit.limiter.value();
  if (limiter == Resource::gpu && !verdict.limit.names_any()) {
    return as_sentence(fmt::format("{} limits this job to {}, as it should: stalls take {} of a step{}",
                                   noun(timeline, limiter), rate_text(diagnosis.end_to_end),
                                   base::format_percent(1 - share.busy),
                                   timeline.emulated ? " (emulated: G is an input)" : ""));
  }
  std::string text = fmt::format("{} limits this job to {}", subject(timeline, verdict.limit),
                                 rate_text(diagnosis.end_to_end));
  Scale gone = Scale().without(limiter);
  double lost = share.stall[limiter];
  for (const record::Limit& other : verdict.also) {
    text += (&other == &verdict.also.front() ? ", together with " : " and ") + subject(timeline, other);
    gone = gone.without(other.limiter.value());
    lost += share.stall[other.limiter.value()];
  }
  // Even work would leave the bubble.
  if (timeline.schedule && gone[Resource::imbalance] == 0 && kind_of_imbalance(timeline) != "bubble") {
    gone[Resource::imbalance] = 1;
    gone.job.stages = gone.job.batches = 0;
    lost -=
        std::min(timeline.schedule->losses.bubble / timeline.whole_step(), share.stall[Resource::imbalance]);
  }
  const double rate = predict(evidence, model, gone).samples_per_s;
  return as_sentence(fmt::format(
      "{}: {} of a step is lost to {}. Without that it would make {} (+{}){}", text, base::format_percent(lost),
      verdict.also.empty() ? "it" : "them", rate_text(rate),
      base::format_percent(std::max(rate / diagnosis.end_to_end - 1, 0.0)), later_epochs(timeline, diagnosis)));
}

std::string verdict_sentence(const Timeline& timeline, const record::Diagnosis& diagnosis) {
  const record::Verdict& verdict = diagnosis.verdict.value();
  const Resource limiter = verdict.limit.limiter.value();
  const bool healthy = limiter == Resource::gpu && verdict.limit.hosts.empty();
  std::string text = fmt::format("{} limits this job to {}", subject(timeline, verdict.limit),
                                 rate_text(diagnosis.end_to_end));
  if (verdict.property == "checkpoint") text += ", mostly by the pauses for checkpoints";
  if (verdict.property == "waits") text += ", mostly by waiting and not by computing";
  if (verdict.property == "other_work") text += ", because other work takes the CPUs";
  if (healthy) {
    text += fmt::format(", as it should, with {} of a step lost to stalls{}",
                        base::format_percent(1 - diagnosis.time_share.value().busy),
                        timeline.emulated ? " (emulated: G is an input)" : "");
  }
  for (const record::Limit& other : verdict.also) {
    text += (&other == &verdict.also.front() ? ", together with " : " and ") + subject(timeline, other);
  }
  text += ": " + remedy(timeline, diagnosis, limiter);
  if (!diagnosis.gpu_bound.empty()) {
    text += fmt::format("; {} step is bound by {}", timeline.compute_is_input ? "this synthetic" : "the",
                        diagnosis.gpu_bound == "memory" ? "memory bandwidth" : "arithmetic");
  }
  if (limiter == Resource::cpu && !ranks_bound_to_one_core(timeline.nodes, timeline.ranks).empty()) {
    text += "; ranks are bound to one core, so try a launcher flag before buying any";
  }
  return as_sentence(text + later_epochs(timeline, diagnosis));
}

}  // namespace stallmap::attribution
