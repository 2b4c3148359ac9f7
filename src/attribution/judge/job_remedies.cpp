#include <fmt/format.h>

#include <algorithm>

#include "attribution/judge/conclusions.hpp"
#include "attribution/judge/hosts.hpp"
#include "attribution/judge/job_hosts.hpp"
#include "attribution/judge/limits.hpp"
#include "attribution/judge/network_limit.hpp"
#include "attribution/judge/pipeline.hpp"
#include "attribution/judge/store_limit.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace stallmap::attribution {
namespace {

using record::Remedy;
using record::Resource;

class JobAdviser {
 public:
  JobAdviser(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis)
      : evidence_(&evidence),
        job_(&evidence.timeline.job.value()),
        model_(&model),
        diagnosis_(&diagnosis),
        verdict_(&diagnosis.verdict.value()),
        worst_(&job_->ranks[worst_place()]) {}

  void advise() {
    verdict_->property = property();
    if (job_->has_data_loader) {
      workers();
      persistent_workers();
      prefetch();
    }
    cpus();
    pauses();
    offer_for(verdict_->limit);
    for (const record::Limit& limit : verdict_->also) offer_for(limit);
    // One whose gain is not known comes after those whose gain is.
    std::ranges::stable_sort(diagnosis_->remedies, std::greater(), [](const Remedy& remedy) {
      return std::isnan(remedy.samples_per_s) ? remedy.low : remedy.samples_per_s;
    });
    purchase();
  }

 private:
  [[nodiscard]] Resource limiter() const { return verdict_->limit.limiter.value(); }

  /// The rank that the limiter costs most.
  [[nodiscard]] std::size_t worst_place() const {
    const std::vector<double> lost =
        base::each(job_->ranks, [&](const JobRank& rank) { return rank.mean.delays()[limiter()]; });
    return static_cast<std::size_t>(std::ranges::max_element(lost) - lost.begin());
  }

  [[nodiscard]] static bool short_of_cpus(const JobRank& rank) {
    return rank.mean.fetch.queue + rank.mean.cpu_wait >
           threshold::kCrowded * (rank.mean.fetch.cpu + rank.main_cpu);
  }

  [[nodiscard]] double cpu_in_a_step() const { return worst_->mean.fetch.worker_cpu + worst_->main_cpu; }

  [[nodiscard]] bool leaves_cpus_unused() const {
    const Timeline& timeline = evidence_->timeline;
    return cpu_in_a_step() / timeline.step_seconds <
           threshold::kCrowdedOut * timeline.ranks[worst_place()].cpu_allowance;
  }

  /// Whether it waits long for CPUs, though it uses only a part of those that it may.
  [[nodiscard]] bool crowded_out() const {
    return worst_->mean.fetch.queue > threshold::kMainPart * worst_->mean.fetch.cpu && leaves_cpus_unused();
  }

  [[nodiscard]] bool prep_explains_stall() const {
    return worst_->mean.fetch.cpu >= threshold::kMainPart * worst_->mean.delays()[Resource::cpu];
  }

  /// What to do about a stall for CPU that more CPUs would not end; empty if they would.
  [[nodiscard]] std::string in_place_of_cpus() const {
    if (job_->only_waits_for_cpus())
      return "Little of this is prep. Other processes, the job's own threads or a quota keep the training "
             "thread from a CPU, so see what else runs there, and check OMP_NUM_THREADS and the binding.";
    const std::string look = "See what else runs on the node, or ask for whole nodes with Slurm's --exclusive.";
    if (crowded_out()) return "Other work is taking the CPUs, so buying more would not help. " + look;
    if (prep_explains_stall() || !leaves_cpus_unused()) return "";
    if (verdict_->property == "restarts")
      return "Little of this is prep: the time goes in starting the workers, so start them less often.";
    return look + (mostly_hands_over(*job_)
                       ? " Little of this is prep: a batch is slow to take from a worker if the node is busy, "
                         "or if it holds many objects."
                       : " Little of this is prep, and the job does not use the CPUs that it has.");
  }

  [[nodiscard]] std::string more_cpu() const {
    const bool for_prep =
        prep_explains_stall() || worst_->mean.fetch.cpu >= threshold::kMainPart * cpu_in_a_step();
    return std::string("twice the CPU for each rank") +
           (for_prep ? ", or make the transform twice as cheap" : "");
  }

  [[nodiscard]] std::optional<StoreLimit> object_store() const {
    const std::optional<Ladder>& ladder = evidence_->ladder;
    if (limiter() != Resource::storage || !ladder || std::isnan(ladder->first_byte_share)) return std::nullopt;
    return store_limit(*ladder);
  }

  [[nodiscard]] NetworkLimit network() const {
    return network_limit(*evidence_, step(Scale()) - step(Scale().without(Resource::network)));
  }

  [[nodiscard]] std::string property() const {
    const JobStep& mean = worst_->mean;
    const double part = threshold::kMainPart * mean.delays()[limiter()];
    if (const auto store = object_store()) return store->property;
    if (limiter() == Resource::network) return network().property;
    if (limiter() == Resource::storage) return worst_->open_share > threshold::kMainPart ? "metadata" : "";
    if (limiter() == Resource::loader) return mean.restart_other > part ? "restarts" : "";
    if (limiter() == Resource::cpu)
      return mean.restart_cpu > part  ? "restarts"
             : crowded_out()          ? "other_work"
             : short_of_cpus(*worst_) ? "cores"
                                      : "workers";
    if (limiter() == Resource::imbalance && evidence_->timeline.schedule)
      return kind_of_imbalance(evidence_->timeline);
    if (limiter() != Resource::host) return "";
    return mean.collection > part ? "garbage_collection"
           : mean.copy > part     ? "copies"
           : mean.launches > part ? "launches"
                                  : "python";
  }

  [[nodiscard]] double step(const Scale& scale) const { return model_->queues.step_seconds(scale); }
  [[nodiscard]] Prediction rate(const Scale& scale) const { return predict(*evidence_, *model_, scale); }

  /// `worst` and `best` widen its range, where the change's effect is an assumption.
  Remedy* free(Remedy remedy, const Scale& change, const Scale* worst = nullptr, const Scale* best = nullptr) {
    const Prediction expected = rate(change);
    if (!(expected.samples_per_s >= threshold::kFreeGain * diagnosis_->end_to_end)) return nullptr;
    remedy.cost = "free";
    remedy.samples_per_s = expected.samples_per_s;
    remedy.low = worst != nullptr ? std::min(expected.low, rate(*worst).low) : expected.low;
    remedy.high = best != nullptr ? std::max(expected.high, rate(*best).high) : expected.high;
    return &diagnosis_->remedies.emplace_back(std::move(remedy));
  }

  /// The fewest that come near the best rate, with some room to spare.
  [[nodiscard]] std::size_t enough_workers(Scale scale) const {
    for (const Resource cause : {Resource::storage, Resource::cpu, Resource::loader})
      scale[cause] = threshold::kWorkerHeadroom;
    constexpr std::array<std::size_t, 10> kCounts{1, 2, 3, 4, 6, 8, 12, 16, 24, 32};
    scale.job.workers = std::max(kCounts.back(), worst_->workers);
    const double best = step(scale);
    for (const std::size_t count : kCounts) {
      scale.job.workers = std::max(count, worst_->workers);
      if (threshold::kNearBest * step(scale) <= best) break;
    }
    return scale.job.workers;
  }

  void workers() {
    Scale more;
    more.job.bandwidth_bound = job_->bandwidth_bound.value_or(0);
    more.job.workers = enough_workers(more);
    if (more.job.workers <= worst_->workers) return;
    std::string text =
        fmt::format("Set num_workers={} in the DataLoader; it has {}.", more.job.workers, worst_->workers);
    if (job_->sampled) text += " That needs a CPU for each, and storage that keeps up.";
    if (worst_->workers == 0) text += " Add persistent_workers=True, or each epoch starts them anew.";
    Scale shared = more;
    shared.job.bandwidth_bound = 1;
    const bool needs_latency = step(shared) > threshold::kAlsoGain * step(more);
    const bool unknown = needs_latency && !job_->bandwidth_bound && worst_->read_share > threshold::kMainPart;
    if (needs_latency) {
      text += unknown ? " That helps if each read is slow to answer, and not if the storage is out of "
                        "bandwidth; the steps do "
                        "not show which."
                      : " More requests then wait at once, which helps unless the server is at its limit.";
    }
    Remedy* remedy =
        free({.text = text, .setting = "num_workers", .value = std::to_string(more.job.workers)}, more);
    if (remedy != nullptr && unknown) remedy->samples_per_s = NAN;
  }

  void persistent_workers() {
    if (job_->persistent_workers || worst_->workers == 0) return;
    Scale kept;
    kept.job.persistent_workers = true;
    free({.text = "Set persistent_workers=True in the DataLoader; its workers are started anew for each epoch.",
          .setting = "persistent_workers",
          .value = "True"},
         kept);
  }

  void prefetch() {
    if (worst_->workers == 0) return;
    Scale deeper;
    deeper.job.prefetch = 16 * worst_->prefetch;
    const double best = step(deeper);
    for (deeper.job.prefetch = 2 * worst_->prefetch; threshold::kNearBest * step(deeper) > best;)
      deeper.job.prefetch *= 2;
    free({.text = fmt::format(
              "Set prefetch_factor={} in the DataLoader; it has {}, and its batches come in bursts.",
              deeper.job.prefetch, worst_->prefetch),
          .setting = "prefetch_factor",
          .value = std::to_string(deeper.job.prefetch)},
         deeper);
  }

  void cpus() {
    const Timeline& timeline = evidence_->timeline;
    const record::RankRow& rank = timeline.ranks[worst_place()];
    const auto node = std::ranges::find(timeline.nodes, rank.host, &record::NodeRow::host);
    if (limiter() != Resource::cpu || node == timeline.nodes.end() || !(rank.cpu_allowance > 0)) return;
    const double wanted = threshold::kWorkerHeadroom * cpu_in_a_step() / step(Scale().without(Resource::cpu));
    if (wanted <= rank.cpu_allowance) return;
    const double for_task = std::min(
        std::ceil(wanted * job_->ranks_per_task),
        std::floor(static_cast<double>(node->cpus) / static_cast<double>(node->ranks) * job_->ranks_per_task));
    Scale more;
    more.job.cpus = for_task / job_->ranks_per_task;
    if (more.job.cpus < threshold::kAlsoGain * rank.cpu_allowance) return;
    if (job_->has_data_loader) more.job.workers = enough_workers(more);
    const std::string workers =
        more.job.workers > worst_->workers ? fmt::format(", with num_workers={}", more.job.workers) : "";
    free({.text = fmt::format(
              "{}{}; each has {:.3g} of the {} on {}.",
              job_->under_slurm
                  ? fmt::format("Give each task more CPUs with Slurm's --cpus-per-task={}", for_task)
                  : "Let each task use " + base::counted(for_task, "CPU"),
              workers, rank.cpu_allowance * job_->ranks_per_task, node->cpus, rank.host),
          .setting = "--cpus-per-task",
          .value = fmt::format("{}", for_task)},
         more);
  }

  static Scale with(double JobChange::*part, double left) {
    Scale scale;
    scale.job.*part = left;
    return scale;
  }

  void rebalance() {
    const Timeline& timeline = evidence_->timeline;
    const Scale nearer = with(&JobChange::stages, 0.5);
    if (doubt_about_stage(timeline).empty()) {
      free({.text = fmt::format("Move layers from stage {} to the others, until all take as long.",
                                longest_stage(*timeline.schedule)),
            .setting = "stages"},
           with(&JobChange::stages, 0), &nearer);
    }
    const Scale evener = with(&JobChange::batches, 0.5);
    free({.text = "Give the ranks equal work in each micro-batch: pack the samples by their cost, or even out "
                  "the experts' load.",
          .setting = "balance"},
         with(&JobChange::batches, 0), &evener);
    const Scale costlier = with(&JobChange::bubble, 0.75);
    free({.text = "Cut each step into twice as many micro-batches, or interleave the stages, to halve the time "
                  "that stages stand idle (the bubble).",
          .setting = "micro_batches"},
         with(&JobChange::bubble, 0.5), &costlier);
  }

  void pauses() {
    const Scale written = Scale().times(Resource::checkpoint, threshold::kMostLeft);
    const Scale unwritten = Scale().without(Resource::checkpoint);
    free(
        {.text =
             "Write checkpoints in the background, with torch.distributed.checkpoint.async_save or Lightning's "
             "AsyncCheckpointIO, or write fewer. The copy to host memory remains.",
         .setting = "async_save"},
        Scale().times(Resource::checkpoint, threshold::kStaging * job_->checkpoint_cpu_share), &written,
        &unwritten);
    const Scale collected = with(&JobChange::collection, threshold::kMostLeft);
    free({.text =
              "Call gc.freeze() once the model and the data set are built, so that the garbage collector stops "
              "going through them.",
          .setting = "gc.freeze"},
         with(&JobChange::collection, 0), &collected);
    if (job_->pin_memory) return;
    const Scale copied = with(&JobChange::copy, threshold::kMostLeft);
    const Scale hidden = with(&JobChange::copy, 0);
    free({.text = "Set pin_memory=True in the DataLoader, and copy with non_blocking=True.",
          .setting = "pin_memory",
          .value = "True"},
         with(&JobChange::copy, threshold::kPinnedCopy), &copied, &hidden);
  }

  void offer_for(const record::Limit& limit) {
    const Resource cause = limit.limiter.value();
    const std::string where = limit.ranks.empty() ? "" : " of " + base::rank_list(limit.ranks);
    const Scale halved = Scale().times(cause, 0.5);
    if (is_hardware(cause) && !limit.hosts.empty()) {
      exclude(limit);
    } else if (cause == Resource::gpu && limit.names_any()) {
      free({.text =
                fmt::format("Find the host{} in the job's log, run without it, and have it looked at.", where),
            .setting = "--exclude"},
           Scale().without(cause));
    } else if (cause == Resource::imbalance && evidence_->timeline.schedule) {
      rebalance();
    } else if (cause == Resource::imbalance) {
      free({.text = "Give the ranks equal work in each step: group or pack the samples by length.",
            .setting = "balance"},
           Scale().without(cause), &halved);
    } else if (cause == Resource::host && verdict_->property == "launches") {
      free({.text = "The GPU finishes kernels as fast as Python launches them. Use torch.compile with "
                    "mode=\"reduce-overhead\", "
                    "or a larger batch.",
            .setting = "torch.compile"},
           Scale().without(cause), &halved);
    } else if (cause == Resource::host && verdict_->property == "python") {
      free({.text = fmt::format("Do less in the training loop{} between its passes, such as logging on every "
                                "step. py-spy shows what it is.",
                                where)},
           Scale().without(cause), &halved);
    } else if (cause == Resource::loader && job_->sampled) {
      free({.text =
                "Find what holds the loader up: a trace cannot tell storage from CPU, and stallmap watch can."},
           Scale().without(cause), &halved);
    } else if (cause == Resource::loader && verdict_->property.empty()) {
      free({.text = fmt::format("Find what the data set{} waits for: it was neither on a CPU nor seen in a "
                                "read. py-spy dump on {} shows it.",
                                where, worst_->workers > 0 ? "a worker" : "the training process")},
           Scale().without(cause), &halved);
    } else if (cause == Resource::network && job_->has_gradient_buckets) {
      compress_gradients();
    }
  }

  void compress_gradients() {
    const NetworkLimit limit = network();
    const auto halving = [](double share) { return Scale().times(Resource::network, 1 - share / 2); };
    const bool unknown = limit.least_in_bytes < threshold::kMainPart * limit.most_in_bytes;
    std::string text =
        "If the gradients are in fp32 and the model bears it, halve their size with DDP's bf16_compress_hook.";
    if (unknown)
      text += " That does not help with latency, and the steps do not show how much of the time is that.";
    const Scale worst = halving(limit.least_in_bytes);
    Remedy* remedy =
        free({.text = text, .setting = "bf16_compress_hook"}, halving(limit.most_in_bytes), &worst);
    if (remedy != nullptr && unknown) remedy->samples_per_s = NAN;
  }

  void exclude(const record::Limit& limit) {
    const Stragglers slow = stragglers_of(evidence_->timeline, limit.limiter.value());
    const std::string hosts = base::host_list(limit.hosts);
    if (limit.limiter == Resource::cpu && given_more_prep(evidence_->timeline, slow.places)) {
      free({.text = fmt::format("Find why the samples of {} cost more CPU time than the others', and even that "
                                "out. The cause is in the workload, so another node would not help.",
                                base::rank_list(limit.ranks)),
            .setting = "balance"},
           slow.mended);
    } else if (limit.limiter == Resource::storage && cached_elsewhere(evidence_->timeline, slow.places)) {
      free({.text = fmt::format(
                "Find out why {} cannot keep the data in memory as the others do, or run on another node.",
                hosts),
            .setting = "--exclude",
            .value = hosts},
           slow.mended);
    } else if (evidence_->timeline.nodes.size() > 1 || (limit.limiter == Resource::gpu && job_->on_gpus)) {
      const bool by_settings =
          limit.limiter == Resource::cpu && given_too_few_cpus(evidence_->timeline, limit.hosts);
      free({.text = fmt::format("Run on another node in place of {}, with Slurm's --exclude={}{}.", hosts,
                                base::shell_word(hosts), by_settings ? "" : ", and have it looked at"),
            .setting = "--exclude",
            .value = hosts},
           slow.mended);
    }
  }

  void purchase() {
    const record::WhatIf& doubled = diagnosis_->what_if.at(static_cast<std::size_t>(limiter()));
    if (!is_hardware(limiter()) || !verdict_->limit.hosts.empty() || limiter() == Resource::gpu) return;
    const bool free_is_enough = std::ranges::any_of(diagnosis_->remedies, [&](const Remedy& remedy) {
      return remedy.samples_per_s >= threshold::kFreeIsEnough * doubled.samples_per_s;
    });
    const std::optional<StoreLimit> store = object_store();
    if (store && !store->advice.empty())
      diagnosis_->remedies.push_back({.cost = "free", .text = store->advice});
    if (store && store->purchase.empty()) return;
    if (const std::string advice = limiter() == Resource::network ? network().advice : ""; !advice.empty())
      diagnosis_->remedies.push_back({.cost = "free", .text = advice});
    const bool tested_links = evidence_->ladder && evidence_->ladder->trials.tested_links;
    if (limiter() == Resource::network && evidence_->timeline.nodes.size() > 1 && !tested_links) {
      diagnosis_->remedies.push_back(
          {.cost = "none",
           .text = fmt::format("One slow link looks like a slow network, so before you buy, {}.",
                               evidence_->hints.test_links)});
    }
    if (const std::string other = limiter() == Resource::cpu ? in_place_of_cpus() : ""; !other.empty()) {
      if (verdict_->property != "restarts" || !free_is_enough)
        diagnosis_->remedies.push_back({.cost = "none", .text = other});
      return;
    }
    if (free_is_enough || doubled.samples_per_s < threshold::kFreeGain * diagnosis_->end_to_end) return;
    const std::string what = store                            ? store->purchase
                             : limiter() == Resource::cpu     ? more_cpu()
                             : limiter() == Resource::network ? network().purchase
                             : verdict_->property == "metadata"
                                 ? "storage that opens files twice as fast, or pack them into shards"
                                 : "storage twice as fast, or copy the data to each node";
    diagnosis_->remedies.push_back({.cost = "buy",
                                    .text = fmt::format("Get {}.{}", what, first_epoch_only(*diagnosis_)),
                                    .samples_per_s = doubled.samples_per_s,
                                    .low = doubled.low,
                                    .high = doubled.high});
  }

  const Evidence* evidence_;
  const RealJob* job_;
  const FittedModel* model_;
  record::Diagnosis* diagnosis_;
  record::Verdict* verdict_;
  const JobRank* worst_;
};

}  // namespace

bool mostly_hands_over(const RealJob& job) {
  JobStep sum;
  for (const JobRank& rank : job.ranks) sum.add(rank.mean, 1);
  const double main_part = threshold::kMainPart * sum.delays()[Resource::cpu];
  return sum.handover > main_part && sum.fetch.cpu < main_part;
}

void add_job_remedies(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis) {
  JobAdviser(evidence, model, diagnosis).advise();
}

}  // namespace stallmap::attribution
