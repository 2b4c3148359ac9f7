#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "run/judge/findings.hpp"
#include "run/judge/limits.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {
namespace {

using record::Resource;
namespace threshold = run_threshold;

double seconds_per_byte(const data::FetchRow& row) {
  return row.seconds / static_cast<double>(row.bytes);
}

double seconds_per_sample(const stages::PrepRow& row) {
  return row.seconds / static_cast<double>(row.samples);
}

/// The job's rate in the trial over its rate before; NaN if there was no trial.
template <class Row>
double speed_up(const std::vector<Row>& before, const std::vector<Row>& trial, double (*cost)(const Row&)) {
  return base::maximum(base::each(before, cost)) / base::maximum(base::each(trial, cost));
}

class Adviser {
 public:
  Adviser(const RunEvidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis)
      : evidence_(&evidence), model_(&model), diagnosis_(&diagnosis), verdict_(&diagnosis.verdict.value()) {}

  void storage() {
    if (checkpoints_dominate(model_->queues)) {
      verdict_->property = "checkpoint";
      attribution::QueueModel rarer = model_->queues;
      rarer.checkpoint /= 2;
      free("Checkpoint half as often, if you can bear to lose twice the work; or write in the background.",
           rate_of(rarer));
      return buy(Resource::storage, "storage with more write bandwidth");
    }
    const double gain = speed_up(evidence_->fetch, evidence_->more_readers, seconds_per_byte);
    const auto costs = base::each(evidence_->fetch, seconds_per_byte);
    const data::FetchRow& slowest = evidence_->fetch.at(
        static_cast<std::size_t>(std::max_element(costs.begin(), costs.end()) - costs.begin()));
    if (slowest.open_seconds > 0.5 * slowest.read_seconds && !std::isnan(gain)) {
      verdict_->property = "metadata";
    } else if (!std::isnan(gain)) {
      verdict_->property = gain > threshold::kMoreThreadsGain ? "latency" : "bandwidth";
    }
    if (gain > threshold::kMoreThreadsGain) {
      free(fmt::format("Read with {} threads on each rank: in a trial F was {:.1f} times as high.",
                       evidence_->more_readers.front().threads, gain),
           scaled(Resource::storage, gain));
    }
    prefetch();
    if (verdict_->property == "metadata") {
      free("Pack the samples into large files: opening them takes most of a read's time.", NAN);
    }
    buy(Resource::storage,
        verdict_->property == "bandwidth"
            ? "storage with more read bandwidth (a cap on operations a second looks the same)"
        : verdict_->property == "latency"  ? "storage with a lower latency"
        : verdict_->property == "metadata" ? "a faster metadata server"
                                           : "faster storage");
  }

  void cpu() {
    const double gain = speed_up(evidence_->prep, evidence_->more_prep_threads, seconds_per_sample);
    if (gain > threshold::kMoreThreadsGain) {
      const bool unbound = evidence_->parameter(run_probe::kMorePrepThreads, "unbound") == 1;
      free(fmt::format(
               "{} {} prep threads on each rank: in a trial P was {:.1f} times as high.",
               unbound ? "Unbind the ranks (srun --cpus-per-task=N, or mpirun --bind-to none) and run" : "Run",
               evidence_->more_prep_threads.front().threads, gain),
           scaled(Resource::cpu, gain));
    }
    if (!evidence_->why_skipped(run_probe::kOnePrepThread).empty())
      return buy(Resource::cpu,
                 "more CPU for each GPU; a longer --time would tell cores from memory bandwidth");
    verdict_->property = threads_slow_each_other() ? "memory_bandwidth" : "cores";
    buy(Resource::cpu, verdict_->property == "cores" ? "more cores for each GPU"
                                                     : "more memory bandwidth (more cores would gain little)");
  }

  void network() {
    if (const double latency = evidence_->latency_share(); !std::isnan(latency))
      verdict_->property = latency > 0.5 ? "latency" : "bandwidth";
    if (evidence_->overlapped && evidence_->gpu_network.value().step_seconds >
                                     threshold::kFreeGain * evidence_->overlapped->step_seconds) {
      attribution::QueueModel overlapped = model_->queues;
      overlapped.overlap = true;
      free(fmt::format("Overlap the all-reduce with the backward pass: in a trial the step was {} shorter.",
                       base::format_percent(1 - evidence_->overlapped->step_seconds /
                                                    evidence_->gpu_network.value().step_seconds)),
           rate_of(overlapped));
    }
    if (evidence_->links.empty() && evidence_->nodes.size() > 1 && verdict_->property != "latency") {
      free("Rule out one bad link before buying: run on three nodes or more, with enough --time to test each.",
           NAN);
    }
    buy(Resource::network, verdict_->property == "latency"
                               ? "a network with a lower latency, or else take fewer and larger steps"
                               : "a network with more bandwidth");
  }

  void gpu() {
    verdict_->property = diagnosis_->gpu_bound;
    const bool waits_for_copies = std::all_of(
        evidence_->pipeline.value().ranks.begin(), evidence_->pipeline.value().ranks.end(),
        [](const record::StepCosts& mean) { return mean.copy_wait_seconds > 0.05 * mean.step_seconds; });
    if (!verdict_->limit.hosts.empty() && waits_for_copies) {
      return free(
          "Send smaller batches to the GPUs, such as bytes in place of floats: every GPU waits for its copies. "
          "stallmap peer checks the links.",
          NAN);
    }
    if (!verdict_->limit.hosts.empty()) return buy(Resource::gpu, "");
    diagnosis_->remedies.push_back({"none",
                                    "Buy nothing for storage, CPUs or the network: the GPUs hardly wait.",
                                    diagnosis_->end_to_end});
  }

  /// The further limiters: their hosts, and the gain from doubling them all.
  void others() {
    attribution::Scale together = attribution::Scale().times(verdict_->limit.limiter.value(), 0.5);
    for (const record::Limit& other : verdict_->also) {
      if (!other.hosts.empty()) repair(other.limiter.value(), other.hosts);
      together = together.times(other.limiter.value(), 0.5);
    }
    if (verdict_->also.empty()) return;
    const double rate = predict(*evidence_, *model_, together).samples_per_s;
    diagnosis_->remedies.push_back(
        {"buy",
         fmt::format(
             "Mend these stalls together: with each resource doubled, the job would make about {} samples/s.",
             base::format_number(rate)),
         rate});
  }

 private:
  void repair(Resource resource, const std::vector<std::string>& hosts) {
    constexpr std::array kParts{"storage", "CPUs", "network link", "GPUs"};
    const std::string list = base::host_list(hosts);
    const bool others_remain = hosts.size() < evidence_->nodes.size();
    diagnosis_->remedies.push_back(
        {"repair",
         fmt::format("Have the {} of {} checked{}.", kParts.at(static_cast<std::size_t>(resource)), list,
                     others_remain ? ", and leave it out meanwhile (--exclude=" + list + ")" : ""),
         NAN});
  }

  [[nodiscard]] double scaled(Resource resource, double factor) const {
    return what_if(*evidence_, *model_, resource, factor).samples_per_s;
  }
  [[nodiscard]] double rate_of(const attribution::QueueModel& changed) const {
    return diagnosis_->end_to_end * model_->queues.step_seconds() / changed.step_seconds();
  }

  void free(const std::string& text, double rate) {
    if (!(rate < threshold::kFreeGain * diagnosis_->end_to_end))
      diagnosis_->remedies.push_back({"free", text, rate});
  }

  /// A short trial can miss the pauses by luck, so the replay of the recorded ones must agree with it.
  void prefetch() {
    if (!evidence_->deeper_prefetch || !(evidence_->pipeline.value().step_seconds >
                                         threshold::kFreeGain * evidence_->deeper_prefetch->step_seconds))
      return;
    attribution::QueueModel deeper = model_->queues;
    deeper.read_ahead_batches *= kDeeperPrefetch;
    free(fmt::format("Prefetch {} batches: the reads are fast enough but come in bursts, and in a trial that "
                     "rode them out.",
                     deeper.read_ahead_batches),
         rate_of(deeper));
  }

  void buy(Resource resource, const std::string& what) {
    const record::WhatIf& doubled = diagnosis_->what_if.at(static_cast<std::size_t>(resource));
    const bool free_is_enough = std::any_of(
        diagnosis_->remedies.begin(), diagnosis_->remedies.end(),
        [&](const record::Remedy& remedy) { return remedy.samples_per_s >= 0.9 * doubled.samples_per_s; });
    if (free_is_enough) {
      diagnosis_->remedies.push_back({"none", "Buy nothing before you have tried that.", NAN});
    } else if (const std::vector<std::string>& hosts = verdict_->limit.hosts; !hosts.empty()) {
      repair(resource, hosts);
    } else if (doubled.samples_per_s < threshold::kFreeGain * diagnosis_->end_to_end) {
      diagnosis_->remedies.push_back({"none",
                                      "Buy nothing for this stall alone: another would take its place at once.",
                                      doubled.samples_per_s});
    } else {
      diagnosis_->remedies.push_back({"buy", fmt::format("Get {}.", what), doubled.samples_per_s});
    }
  }

  /// Whether a sample costs much more CPU time among many threads than alone. Two threads of one core slow each
  /// other too.
  [[nodiscard]] bool threads_slow_each_other() const {
    std::vector<double> ratios;
    for (const stages::PrepRow& alone : evidence_->one_prep_thread) {
      const auto rank = static_cast<std::size_t>(alone.rank);
      const stages::PrepRow& all = evidence_->prep[rank];
      if (alone.samples == 0) continue;
      const double allowed = all.threads > evidence_->ranks[rank].cores ||
                                     evidence_->nodes.front().job_cpus > evidence_->nodes.front().cores
                                 ? 1.6
                                 : 1;
      ratios.push_back(all.cpu_seconds / static_cast<double>(all.samples) /
                       (alone.cpu_seconds / static_cast<double>(alone.samples)) / allowed);
    }
    return base::low_median(ratios) > threshold::kMemoryBound;
  }

  const RunEvidence* evidence_;
  const FittedModel* model_;
  record::Diagnosis* diagnosis_;
  record::Verdict* verdict_;
};

}  // namespace

void add_remedies(const RunEvidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis) {
  constexpr std::array kAdvice{&Adviser::storage, &Adviser::cpu, &Adviser::network, &Adviser::gpu};
  Adviser adviser(evidence, model, diagnosis);
  (adviser.*kAdvice.at(static_cast<std::size_t>(diagnosis.verdict.value().limit.limiter.value())))();
  adviser.others();
}

}  // namespace stallmap::run
