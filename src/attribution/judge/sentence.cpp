#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "attribution/judge/conclusions.hpp"
#include "attribution/judge/hosts.hpp"
#include "attribution/judge/limits.hpp"
#include "attribution/judge/pipeline.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

constexpr std::size_t kAnswerWords = 25;

const char* noun(const Timeline& timeline, Resource resource) {
  if (resource == Resource::network && timeline.mixed_collectives) return "the network";
  if (timeline.job && resource == Resource::gpu && !timeline.job->on_gpus) return "compute";
  if (timeline.job && resource == Resource::cpu && timeline.job->only_waits_for_cpus())
    return "waiting for a CPU";
  if (timeline.job && resource == Resource::cpu && mostly_hands_over(*timeline.job))
    return "taking batches from the workers";
  if (timeline.schedule && resource == Resource::imbalance) {
    const std::string kind = kind_of_imbalance(timeline);
    return kind == "stage"    ? "a long pipeline stage"
           : kind == "bubble" ? "idle time between pipeline stages"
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
  const char* slow_device = !timeline.job           ? "a slow GPU (or slow copies to it)"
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
  const std::string gain = fmt::format(
      "{} would give {} (+{})",
      resource == Resource::cpu && has_idle_cpus(timeline) && diagnosis.verdict.value().property != "waits"
          ? "twice the prep threads (there are idle CPUs)"
      : resource == Resource::storage && timeline.checkpoints.per_step > 0 ? "twice the read and write rates"
                                                                           : doubled(resource),
      rate_text(what_if.samples_per_s),
      base::format_percent(std::max(what_if.samples_per_s / diagnosis.end_to_end - 1, 0.0)));
  const char* when = what_if.next_limiter == resource ? "still" : "then";
  return what_if.next_limiter == Resource::gpu
             ? fmt::format("{}, and the GPUs would {} set the pace", gain, when)
             : fmt::format("{}, and {} would {} be the limit", gain, noun(timeline, what_if.next_limiter),
                           when);
}

bool ends_with_first_epoch(const record::Diagnosis& diagnosis) {
  return diagnosis.steady_state && diagnosis.verdict.value().limit.limiter == Resource::storage &&
         diagnosis.steady_state->limit.limiter != Resource::storage;
}

bool is_healthy(const record::Limit& limit) {
  return limit.limiter == Resource::gpu && !limit.names_any();
}

std::string later_epochs(const Timeline& timeline, const record::SteadyState& later) {
  return is_healthy(later.limit)
             ? "then it is healthy, at " + rate_text(later.samples_per_s)
             : fmt::format("then {} limits it to {}", noun(timeline, later.limit.limiter.value()),
                           rate_text(later.samples_per_s));
}

/// The line that answers: what limits the job, where, and how badly. `lost` is the part of a step that the
/// stalls take. Adds to `details` what it has no room for.
std::string answer(const Timeline& timeline, const record::Diagnosis& diagnosis, double lost,
                   std::vector<std::string>& details) {
  const record::Verdict& verdict = diagnosis.verdict.value();
  const std::string rate = rate_text(diagnosis.end_to_end);
  if (is_healthy(verdict.limit)) {
    return fmt::format("This job is healthy{}: it computes for {} of each step, and runs at {}.",
                       timeline.emulated ? " on emulated GPUs" : "",
                       base::format_percent(diagnosis.time_share.value().busy), rate);
  }
  const std::string claim = fmt::format("{} limits this job to {}", subject(timeline, verdict.limit), rate);
  std::vector<std::string> others;
  others.reserve(verdict.also.size());
  for (const record::Limit& other : verdict.also) others.push_back(subject(timeline, other));
  const auto share = [&](const char* cause) {
    return fmt::format("{} of each step is lost to {}", base::format_percent(lost),
                       timeline.job && others.empty() ? cause : "stalls");
  };
  std::string ending = others.empty() ? ": " + share("it") : ", together with " + base::join(others, " and ");
  const bool first_epoch = ends_with_first_epoch(diagnosis);
  const bool crowded = base::word_count(claim + ending) > kAnswerWords;
  if (first_epoch) {
    ending =
        ", but that stall ends with the first epoch; " + later_epochs(timeline, diagnosis.steady_state.value());
    details.emplace_back("The data fits in memory, so later epochs do not read from storage.");
  } else if (crowded) {
    ending = ", together with " + base::counted(others.size(), "other cause");
  }
  if (!others.empty() && (first_epoch || crowded))
    details.push_back(fmt::format("It is also held back by {}.", base::join(others, " and ")));
  if (first_epoch || !others.empty())
    details.insert(details.begin(), base::as_sentence(share(noun(timeline, verdict.limit.limiter.value()))));
  return base::as_sentence(claim + ending);
}

/// What of the limiter binds. Empty where that is not known, or the remedies say it.
std::string property_sentence(const Timeline& timeline, const record::Diagnosis& diagnosis) {
  if (!diagnosis.gpu_bound.empty()) {
    return fmt::format("{} step's speed is set by the GPU's {}.",
                       timeline.compute_is_input ? "This synthetic" : "The",
                       diagnosis.gpu_bound == "memory" ? "memory bandwidth" : "arithmetic");
  }
  static const std::map<std::string, const char*> sentences{
      {"bandwidth", "The cause is bandwidth: too few bytes can be moved in a second."},
      {"latency", "The cause is latency: each request takes long to be answered."},
      {"metadata", "Opening the files takes longer than reading them."},
      {"checkpoint", "Most of the time is lost in the pauses for checkpoints."},
      {"cores", "Each GPU has too few CPU cores to prepare its samples."},
      {"memory_bandwidth", "The CPUs are held back by their memory's bandwidth, and not by their number."},
      {"waits", "Prep spends most of its time waiting, and not computing."},
      {"other_work", "Other work is taking the CPUs."}};
  const std::string& property = diagnosis.verdict.value().property;
  if (property == "other_work" && timeline.job && !diagnosis.remedies.empty() &&
      diagnosis.remedies.front().cost == "none")
    return "";
  const auto found = sentences.find(property);
  return found == sentences.end() ? "" : found->second;
}

void conclude(const Timeline& timeline, double lost, std::vector<std::string> details,
              record::Diagnosis& diagnosis) {
  std::vector<std::string> all;
  record::Verdict& verdict = diagnosis.verdict.value();
  verdict.text = answer(timeline, diagnosis, lost, all);
  all.push_back(property_sentence(timeline, diagnosis));
  std::ranges::move(details, std::back_inserter(all));
  std::erase(all, "");
  verdict.detail = base::join(all, " ");
}

}  // namespace

std::string first_epoch_only(const record::Diagnosis& diagnosis) {
  return ends_with_first_epoch(diagnosis)
             ? " Only the first epoch would gain, so a job of many epochs does not need it."
             : "";
}

void word_job_verdict(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis) {
  const Timeline& timeline = evidence.timeline;
  const record::Verdict& verdict = diagnosis.verdict.value();
  const record::TimeShare& share = diagnosis.time_share.value();
  if (is_healthy(verdict.limit)) return conclude(timeline, 1 - share.busy, {}, diagnosis);
  const Resource limiter = verdict.limit.limiter.value();
  Scale gone = Scale().without(limiter);
  double lost = share.stall[limiter];
  for (const record::Limit& other : verdict.also) {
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
  // The advice gives that gain already.
  if (!diagnosis.remedies.empty() && diagnosis.remedies.front().samples_per_s >= threshold::kNearBest * rate)
    return conclude(timeline, lost, {}, diagnosis);
  conclude(
      timeline, lost,
      {fmt::format("Without {} it would make {} (+{}).", verdict.also.empty() ? "that stall" : "those stalls",
                   rate_text(rate), base::format_percent(std::max(rate / diagnosis.end_to_end - 1, 0.0)))},
      diagnosis);
}

void word_verdict(const Timeline& timeline, record::Diagnosis& diagnosis) {
  const Resource limiter = diagnosis.verdict.value().limit.limiter.value();
  std::vector<std::string> details{base::as_sentence(remedy(timeline, diagnosis, limiter))};
  if (limiter == Resource::cpu && !ranks_bound_to_one_core(timeline.nodes, timeline.ranks).empty())
    details.emplace_back("The ranks are bound to one core each, so try a launcher flag before buying CPUs.");
  // The largest share need not be the limiter's, so all the stalls are counted.
  conclude(timeline, 1 - diagnosis.time_share.value().busy, details, diagnosis);
}

}  // namespace stallmap::attribution
