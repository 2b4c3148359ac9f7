#include <fmt/format.h>

#include <algorithm>

#include "attribution/judge/conclusions.hpp"
#include "attribution/judge/hosts.hpp"
#include "attribution/judge/limits.hpp"
#include "attribution/judge/repair.hpp"
#include "attribution/judge/store_limit.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

class Adviser {
 public:
  Adviser(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis)
      : evidence_(&evidence),
        ladder_(evidence.ladder ? &*evidence.ladder : nullptr),
        trials_(evidence.ladder ? evidence.ladder->trials : Trials{}),
        model_(&model),
        diagnosis_(&diagnosis),
        verdict_(&diagnosis.verdict.value()) {}

  void storage() {
    if (checkpoints_dominate(model_->queues)) {
      verdict_->property = "checkpoint";
      QueueModel rarer = model_->queues;
      rarer.checkpoint /= 2;
      free("Checkpoint half as often, if you can bear to lose twice the work; or write in the background.",
           rate_of(rarer));
      return buy(Resource::storage, "storage with more write bandwidth");
    }
    if (ladder_ != nullptr && !std::isnan(ladder_->first_byte_share)) return object_store();
    const double gain = trials_.more_readers.gain;
    if (!std::isnan(gain) && ladder_->open_share > threshold::kMainPart) {
      verdict_->property = "metadata";
    } else if (!std::isnan(gain)) {
      verdict_->property = gain > threshold::kMoreThreadsGain ? "latency" : "bandwidth";
    }
    if (gain > threshold::kMoreThreadsGain) {
      free(fmt::format("Read with {} threads on each rank: in a trial, reading was {:.1f} times as fast.",
                       trials_.more_readers.threads, gain),
           scaled(Resource::storage, gain));
    }
    prefetch();
    if (verdict_->property == "metadata") {
      free("Pack the samples into large files: opening them takes most of a read's time.", NAN);
    }
    buy(Resource::storage,
        verdict_->property == "bandwidth"
            ? "storage with more read bandwidth (a cap on its operations a second would look the same)"
        : verdict_->property == "latency"  ? "storage with a lower latency"
        : verdict_->property == "metadata" ? "a faster metadata server"
                                           : "faster storage");
  }

  void cpu() {
    if (ladder_ == nullptr) {
      if (!has_idle_cpus(evidence_->timeline)) return buy(Resource::cpu, "more CPU for each GPU");
      return free("Try more prep threads on each rank: there are idle CPUs.", NAN);
    }
    const double gain = trials_.more_prep_threads.gain;
    if (gain > threshold::kMoreThreadsGain) {
      free(fmt::format("{} {} prep threads on each rank: in a trial, prep was {:.1f} times as fast.",
                       trials_.prep_was_unbound
                           ? "Unbind the ranks (srun --cpus-per-task=N, or mpirun --bind-to none) and run"
                           : "Run",
                       trials_.more_prep_threads.threads, gain),
           scaled(Resource::cpu, gain));
    }
    if (ladder_->prep_blocked > threshold::kMainPart) {
      verdict_->property = "waits";
      return advise("none",
                    fmt::format("Buy no CPUs: prep used only {:.2f} CPUs, and for {} of its time it waited for "
                                "something else, such as a sleep, a lock or a server.",
                                ladder_->prep_cpus, base::format_percent(ladder_->prep_blocked)),
                    NAN);
    }
    if (ladder_->prep_crowded_out) {
      verdict_->property = "other_work";
      const std::vector<std::string>& hosts = verdict_->limit.hosts;
      if (!hosts.empty()) repair(Resource::cpu, hosts);
      return advise("none",
                    fmt::format("Buy no CPUs: other work took them, and prep got only {:.2f} CPUs. See what "
                                "else runs there, or ask for whole nodes with Slurm's --exclusive.",
                                ladder_->prep_cpus),
                    NAN);
    }
    if (trials_.crowded_prep_skipped)
      return buy(Resource::cpu, "more CPU for each GPU; " + evidence_->hints.test_prep);
    verdict_->property = trials_.crowded_prep > threshold::kMemoryBound ? "memory_bandwidth" : "cores";
    buy(Resource::cpu, verdict_->property == "cores" ? "more cores for each GPU"
                                                     : "more memory bandwidth (more cores would gain little)");
  }

  void network() {
    if (ladder_ != nullptr && !std::isnan(ladder_->latency_share))
      verdict_->property = ladder_->latency_share > threshold::kMainPart ? "latency" : "bandwidth";
    overlap();
    if (!trials_.tested_links && evidence_->timeline.nodes.size() > 1 && verdict_->property != "latency")
      free(fmt::format("Rule out one bad link before buying: {}.", evidence_->hints.test_links), NAN);
    buy(Resource::network, verdict_->property == "latency"
                               ? "a network with a lower latency, or else take fewer and larger steps"
                           : ladder_ == nullptr ? "a faster network"
                                                : "a network with more bandwidth");
  }

  void gpu() {
    verdict_->property = diagnosis_->gpu_bound;
    if (!verdict_->limit.hosts.empty() && all_wait_for_copies(evidence_->timeline)) {
      return free(
          "Send smaller batches to the GPUs, such as bytes in place of floats: every GPU waits for its "
          "copies. " +
              evidence_->hints.test_copies + ".",
          NAN);
    }
    if (!verdict_->limit.hosts.empty()) return buy(Resource::gpu, "");
    advise("none", "Buy nothing for storage, CPUs or the network: the GPUs hardly wait.",
           diagnosis_->end_to_end);
  }

  /// The further limiters: their hosts, and the gain from doubling them all.
  void others() {
    Scale together = Scale().times(verdict_->limit.limiter.value(), 0.5);
    for (const record::Limit& other : verdict_->also) {
      if (!other.hosts.empty()) repair(other.limiter.value(), other.hosts);
      together = together.times(other.limiter.value(), 0.5);
    }
    if (verdict_->also.empty()) return;
    const double rate = predict(*evidence_, *model_, together).samples_per_s;
    advise("buy",
           fmt::format("Fix these stalls together: with each of those parts twice as fast, the job would make "
                       "about {} samples/s.",
                       base::format_number(rate)),
           rate);
  }

 private:
  void object_store() {
    const StoreLimit limit = store_limit(*ladder_);
    verdict_->property = limit.property;
    if (const double gain = trials_.more_readers.gain; gain > threshold::kMoreThreadsGain) {
      free(fmt::format("Keep more requests in flight: with {} read threads on each rank, reading was {:.1f} "
                       "times as fast in a trial.",
                       trials_.more_readers.threads, gain),
           scaled(Resource::storage, gain));
    }
    prefetch();
    if (!limit.advice.empty()) free(limit.advice, NAN);
    if (!limit.purchase.empty() || !verdict_->limit.hosts.empty()) buy(Resource::storage, limit.purchase);
  }

  void repair(Resource resource, const std::vector<std::string>& hosts) {
    constexpr std::array kParts{"storage", "CPUs", "network link", "GPUs"};
    const std::string list = base::host_list(hosts);
    const bool others_remain = hosts.size() < evidence_->timeline.nodes.size();
    const Prediction rate = predict(*evidence_, *model_, repaired(*evidence_, model_->queues, hosts));
    const std::string mend =
        resource == Resource::cpu && given_too_few_cpus(evidence_->timeline, hosts)
            ? fmt::format("Give the job as many CPUs on {} as on the other nodes, by its quota or binding",
                          list)
            : fmt::format("Have the {} of {} checked", kParts.at(static_cast<std::size_t>(resource)), list);
    record::Remedy remedy{
        .cost = "repair",
        .text = fmt::format(
            "{}{}.", mend,
            others_remain ? fmt::format(", and meanwhile run without {} (Slurm's --exclude={})",
                                        hosts.size() > 1 ? "those nodes" : "that node", base::shell_word(list))
                          : ""),
        .setting = others_remain ? "--exclude" : "",
        .value = others_remain ? list : ""};
    // Slow checkpoints, and nodes that are all slow, have no sound part to go by.
    if (others_remain && verdict_->property != "checkpoint") {
      remedy.samples_per_s = rate.samples_per_s;
      remedy.low = rate.low;
      remedy.high = rate.high;
    }
    diagnosis_->remedies.push_back(remedy);
  }

  [[nodiscard]] double scaled(Resource resource, double factor) const {
    return predict(*evidence_, *model_, Scale().times(resource, 1 / factor)).samples_per_s;
  }
  [[nodiscard]] double rate_of(const QueueModel& changed) const {
    return diagnosis_->end_to_end * model_->queues.step_seconds() / changed.step_seconds();
  }

  void advise(const char* cost, const std::string& text, double rate) {
    diagnosis_->remedies.push_back({.cost = cost, .text = text, .samples_per_s = rate});
  }

  void free(const std::string& text, double rate) {
    if (!(rate < threshold::kFreeGain * diagnosis_->end_to_end)) advise("free", text, rate);
  }

  void overlap() {
    const double before = ladder_ != nullptr ? ladder_->with_network_step.value_or(NAN) : NAN;
    if (!(before > threshold::kFreeGain * trials_.overlapped_step)) return;
    QueueModel overlapped = model_->queues;
    overlapped.overlap = true;
    free(fmt::format("Overlap the all-reduce with the backward pass: in a trial the step was {} shorter.",
                     base::format_percent(1 - trials_.overlapped_step / before)),
         rate_of(overlapped));
  }

  /// A short trial can miss the pauses by luck, so the replay of the recorded ones must agree with it.
  void prefetch() {
    if (!(evidence_->timeline.step_seconds > threshold::kFreeGain * trials_.deeper_prefetch_step)) return;
    QueueModel deeper = model_->queues;
    deeper.read_ahead_batches *= trials_.deeper_prefetch;
    free(fmt::format("Prefetch {} batches: the reads are fast enough but come in bursts, and in a trial a "
                     "deeper queue hid the gaps.",
                     deeper.read_ahead_batches),
         rate_of(deeper));
  }

  void buy(Resource resource, const std::string& what) {
    const record::WhatIf& doubled = diagnosis_->what_if.at(static_cast<std::size_t>(resource));
    const bool free_is_enough = std::any_of(
        diagnosis_->remedies.begin(), diagnosis_->remedies.end(), [&](const record::Remedy& remedy) {
          return remedy.cost == "free" &&
                 remedy.samples_per_s >= threshold::kFreeIsEnough * doubled.samples_per_s;
        });
    if (free_is_enough) {
      advise("none", "Buy nothing before you have tried that.", NAN);
    } else if (const std::vector<std::string>& hosts = verdict_->limit.hosts; !hosts.empty()) {
      repair(resource, hosts);
    } else if (doubled.samples_per_s < threshold::kFreeGain * diagnosis_->end_to_end) {
      const bool another_follows = doubled.next_limiter != Resource::gpu && doubled.next_limiter != resource;
      advise("none",
             another_follows ? "Buy nothing for this stall alone: another would take its place at once."
                             : "Buy nothing for this stall: twice the speed would gain little.",
             doubled.samples_per_s);
    } else {
      advise("buy", fmt::format("Get {}.{}", what, first_epoch_only(*diagnosis_)), doubled.samples_per_s);
    }
  }

  const Evidence* evidence_;
  const Ladder* ladder_;  ///< null if there is none
  Trials trials_;
  const FittedModel* model_;
  record::Diagnosis* diagnosis_;
  record::Verdict* verdict_;
};

}  // namespace

void add_remedies(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis) {
  constexpr std::array kAdvice{&Adviser::storage, &Adviser::cpu, &Adviser::network, &Adviser::gpu};
  Adviser adviser(evidence, model, diagnosis);
  (adviser.*kAdvice.at(static_cast<std::size_t>(diagnosis.verdict.value().limit.limiter.value())))();
  adviser.others();
}

}  // namespace stallmap::attribution
