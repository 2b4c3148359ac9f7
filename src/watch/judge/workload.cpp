#include <fmt/format.h>

#include <algorithm>

#include "attribution/judge/job_hosts.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/error.hpp"
#include "base/statistics.hpp"
#include "stages/stage.hpp"
#include "watch/judge/evidence.hpp"
#include "watch/judge/thresholds.hpp"
#include "watch/judge/traffic.hpp"
#include "watch/watch.hpp"
#include "workload/loop.hpp"

namespace stallmap::watch {
namespace {

using attribution::JobRank;
using attribution::JobStep;

std::string as_duration(double seconds) {
  return fmt::format("{:.3f}ms", 1000 * std::max(seconds, 0.0));
}

std::string as_factor(double factor) {
  return fmt::format("{:.3f}", factor);
}

/// What the job does, without what its hardware made of that.
class Describer {
 public:
  Describer(const record::RunRecord& record, const Selection& selection, const attribution::Timeline& timeline)
      : record_(&record),
        selection_(&selection),
        timeline_(&timeline),
        job_(&timeline.job.value()),
        trainer_(&selection.trainers.front()) {
    for (const std::vector<Costs>& steps : selection.steps) {
      Costs& mean = means_.emplace_back();
      for (const Costs& step : steps) mean.add(step, 1 / static_cast<double>(steps.size()));
      of_job_.add(mean, 1 / static_cast<double>(selection.steps.size()));
    }
  }

  workload::ImportedWorkload describe(double unseen_share, bool writes_checkpoints) {
    compute();
    loop(unseen_share);
    loader();
    prep();
    reads();
    epochs();
    collectives();
    checkpoints(writes_checkpoints);
    return std::move(workload_);
  }

 private:
  void set(const char* option, const std::string& value) { workload_.settings.push_back({option, value, ""}); }
  void count(const char* option, double value) { set(option, fmt::format("{:.0f}", std::max(value, 1.0))); }

  /// The ranks' mean, but for those that differ by a factor of `line` and by what would show in a step, in
  /// which a value counts `weight` times.
  [[nodiscard]] workload::PerRank by_rank(const std::vector<double>& values, double weight,
                                          double line = attribution::threshold::kSlowHost) const {
    const double typical = base::low_median(values);
    workload::PerRank result;
    std::vector<double> usual;
    for (std::size_t place = 0; place < values.size(); ++place) {
      const std::int64_t rank = selection_->trainers[place].rank;
      const bool differs =
          values[place] > line * typical &&
          (values[place] - typical) * weight > attribution::threshold::kHostExcess * timeline_->step_seconds;
      if (differs) {
        result.own.push_back({values[place], rank, rank});
      } else {
        usual.push_back(values[place]);
      }
    }
    result.usual = base::mean(usual);
    return result;
  }

  /// The mean, over the steps, of the most that any rank without a value of its own had.
  template <class Get>
  [[nodiscard]] double most_in_a_step(const workload::PerRank& values, const Get& get) const {
    std::vector<double> most(timeline_->steps.front().size(), -HUGE_VAL);
    for (std::size_t place = 0; place < job_->ranks.size(); ++place) {
      if (values.of(selection_->trainers[place].rank) != values.usual) continue;
      for (std::size_t step = 0; step < most.size(); ++step)
        most[step] = std::max(most[step], get(job_->ranks[place], job_->ranks[place].steps[step]));
    }
    return base::mean(most);
  }

  void compute() {
    // A slow GPU is the hardware's part.
    const std::vector<std::size_t> slow = attribution::stragglers_of(*timeline_, record::Resource::gpu).places;
    std::vector<double> sound;
    for (std::size_t place = 0; place < job_->ranks.size(); ++place) {
      if (!std::ranges::binary_search(slow, place)) sound.push_back(timeline_->means[place].compute_seconds);
    }
    const double even = base::mean(sound);
    workload::PerRank work =
        by_rank(base::each(job_->ranks, [&](const JobRank& rank) { return even + rank.mean.uneven; }), 1,
                watch_threshold::kOwnWork);
    const double excess =
        most_in_a_step(work, [&](const JobRank& /*rank*/, const JobStep& step) { return even + step.uneven; }) -
        work.usual;
    compute_ = work.usual;
    set("step-time", as_duration(compute_));
    count("batch-size", timeline_->batch_size);
    if (const double rounded = std::max(std::round(timeline_->batch_size), 1.0);
        std::abs(rounded / timeline_->batch_size - 1) > watch_threshold::kLeastShare) {
      workload_.assumed["batch-size"] =
          fmt::format("a rank's part of the samples is {:.3g}, so rates here are {:.3g} times the job's",
                      timeline_->batch_size, rounded / timeline_->batch_size);
    }
    if (const auto& schedule = timeline_->schedule) {
      const attribution::Schedule::Losses& losses = schedule->losses;
      set("step-time", as_duration(compute_ = even));
      return set("bubble",
                 as_factor((losses.bubble + losses.stages + losses.batches) / schedule->even_compute));
    }

    const auto ranks = static_cast<double>(job_->ranks.size());
    if (work.own.empty() && excess > watch_threshold::kLeastShare * compute_)
      set("uneven-work", as_factor(std::min(excess / compute_ * (ranks + 1) / (ranks - 1), 1.0)));
    if (work.own.empty()) return;
    for (workload::PerRank::Own& own : work.own) own.value /= compute_;
    work.usual = 1;
    set("batch-work", work.text(as_factor));
  }

  void loop(double unseen_share) {
    // The copy of a pinned batch is made again, and so is not carried over.
    const auto own_code = [&](const JobRank& /*rank*/, const JobStep& step) {
      return step.process() - (job_->pin_memory ? step.copy : 0);
    };
    workload::PerRank host =
        by_rank(base::each(job_->ranks, [&](const JobRank& rank) { return own_code(rank, rank.mean); }), 1);
    host.usual = most_in_a_step(host, own_code);
    set("host-time", host.text(as_duration));
    set("step-cpu", as_duration(base::low_median(base::each(job_->ranks, &JobRank::main_cpu))));
    set("unseen-time", as_duration(unseen_share * timeline_->whole_step()));
  }

  void loader() {
    const double workers = static_cast<double>(job_->ranks.front().workers);
    set("workers", fmt::format("{}", workers));
    set("persistent-workers", job_->persistent_workers ? "on" : "off");
    const double batches = std::max(std::round(of_job_.batches), 1.0);
    count("prefetch", std::ceil(static_cast<double>(job_->ranks.front().prefetch) / batches));
    if (batches > 1)
      workload_.assumed["batch-size"] = fmt::format("the {} batches of a step are made as one", batches);

    double hidden = 0;
    double fetches = 0;
    for (const JobRank& rank : job_->ranks) {
      fetches += rank.mean.fetch.seconds();
      hidden += rank.mean.fetch.seconds() - rank.mean.for_fetch;
    }
    // With workers, the steps do not show it, and it matters little.
    const bool ahead =
        workers == 0 && hidden > attribution::threshold::kMainPart *
                                     std::min(fetches, compute_ * static_cast<double>(job_->ranks.size()));
    set("runs-ahead", job_->on_gpus && ahead ? "on" : "off");
    if (workers == 0) return;
    // Medians, because a rank that is short of CPU has long ones that are the hardware's part.
    set("handover", as_duration(base::low_median(base::each(job_->ranks, [](const JobRank& rank) {
          return base::high_median(base::each(rank.steps, &JobStep::handover));
        }))));
  }

  void prep() {
    std::map<std::string, double> paces;
    for (const WrapperRow& wrapper : record::stored_rows<WrapperRow>(*record_, kJobProbe, "wrappers")) {
      if (wrapper.cpu_pace > 0) paces[wrapper.host] = std::max(paces[wrapper.host], wrapper.cpu_pace);
    }
    const double pace = base::high_median(base::each(paces, [](const auto& entry) { return entry.second; }));
    if (pace > 0) set("cpu-pace", fmt::format("{:.3g}", pace));

    std::vector<double> cpu;
    std::vector<double> waits;
    for (std::size_t place = 0; place < job_->ranks.size(); ++place) {
      const JobRank& rank = job_->ranks[place];
      const attribution::Fetch& fetch = rank.mean.fetch;
      const double samples = std::max(timeline_->schedule ? timeline_->batch_size : means_[place].samples, 1.0);
      const auto own_pace = paces.find(selection_->trainers[place].host);
      const double slower = own_pace != paces.end() ? stages::slowdown(pace, own_pace->second) : 1;
      cpu.push_back(std::max(fetch.cpu, fetch.worker_cpu) / samples / slower);

      // What a fetch is blocked in is known from a few looks, so a small share may be chance.
      const double elsewhere = fetch.other + fetch.storage * (1 - rank.read_share - rank.open_share);
      waits.push_back(
          elsewhere > watch_threshold::kOwnWait * (fetch.other + fetch.storage) ? elsewhere / samples : 0);
    }
    const double in_step =
        of_job_.samples / static_cast<double>(std::max<std::size_t>(job_->ranks.front().workers, 1));
    set("prep", "none");
    set("sample-cpu", by_rank(cpu, in_step).text(as_duration));
    const workload::PerRank wait = by_rank(waits, in_step);
    set("sample-wait", wait.text(as_duration));
    if (wait.usual * in_step > attribution::threshold::kHostExcess * timeline_->step_seconds)
      workload_.assumed["sample-wait"] =
          "a sample waits as long as it did for something other than a file, such as a socket";
    if (job_->sampled && workload_.assumed.contains("sample-wait"))
      workload_.assumed["sample-wait"] =
          "the loader is a wait of the length that the trace shows, on any storage and CPU";
    // A traced wait already holds the making of the batch.
    if (!job_->sampled || !workload_.assumed.contains("sample-wait"))
      count("tensor-size", of_job_.tensor_bytes / of_job_.samples);
  }

  /// Some file systems count no bytes, and there only the time in reads tells.
  [[nodiscard]] double cached_share(std::size_t place) const {
    const JobRank& rank = job_->ranks[place];
    if (rank.uncached_bytes > 0) return 1 - std::min(rank.uncached_bytes / std::max(rank.read_bytes, 1.0), 1.0);
    return rank.mean.fetch.storage * rank.read_share > rank.read_bytes / watch_threshold::kCachedRate ? 0 : 1;
  }

  /// New workers also read the modules that they import.
  [[nodiscard]] double sample_bytes() const {
    const auto workers =
        static_cast<std::ptrdiff_t>(job_->persistent_workers ? 0 : job_->ranks.front().workers);
    Costs sum;
    for (const std::vector<Costs>& steps : selection_->steps) {
      std::ptrdiff_t fresh = 0;
      for (const Costs& step : steps) {
        if (step.epochs > 0) fresh = workers;
        if (fresh-- <= 0) sum.add(step, 1);
      }
    }
    if (!(sum.samples > 0)) sum = of_job_;
    // A mapped file's bytes pass through no read.
    return (sum.batch_bytes > 0 ? sum.batch_bytes : sum.storage_bytes) / sum.samples;
  }

  void reads() {
    const double bytes = sample_bytes();
    std::vector<double> cached;
    for (std::size_t place = 0; place < job_->ranks.size(); ++place) cached.push_back(cached_share(place));
    set("cached-share", as_factor(base::low_median(cached)));
    count("sample-size", bytes > 0 ? bytes : 1024);
    if (bytes > 0 && !trainer_->data.empty()) return set("data", trainer_->data);
    if (bytes > 0) workload_.assumed["data"] = "a scratch folder, since the job's own was not seen";
  }

  void epochs() {
    const History& history = selection_->history;
    const double epochs = history.total(&Costs::epochs);
    set("epoch-steps", fmt::format("{:.0f}", epochs > 0 ? period(&Costs::epochs) : 0));
    if (epochs == 0 || job_->persistent_workers) return;
    const auto on_cpus = [](const Costs& step) {
      return std::min(step.restart_seconds, step.restart_cpu_seconds);
    };
    const double cpu = history.total(on_cpus) / epochs;
    if (job_->ranks.front().workers > 0) set("epoch-cpu", as_duration(cpu));
    set("epoch-pause", as_duration(history.total(&Costs::restart_seconds) / epochs - cpu));
  }

  /// Steps from one to the next. A short job's ends would skew the mean, so the latest steps' gaps come first.
  [[nodiscard]] double period(double Costs::*count) const {
    std::vector<double> at;
    for (std::size_t step = 0; step < selection_->steps.front().size(); ++step) {
      if (std::ranges::any_of(selection_->steps, [&](const auto& own) { return own[step].*count > 0; }))
        at.push_back(static_cast<double>(step));
    }
    const double steps = at.size() > 1 ? (at.back() - at.front()) / static_cast<double>(at.size() - 1)
                                       : selection_->history.steps() / selection_->history.total(count);
    return std::max(steps, 1.0);
  }

  void collectives() {
    const std::vector<transport::StepCollective> list =
        traffic_of(*record_, *trainer_, means_.front().collectives);
    if (list.size() == 1 && list[0].collective == base::Collective::all_reduce && list[0].count == 1 &&
        list[0].group == transport::Grouping{}) {
      count("gradient-size", static_cast<double>(list[0].bytes));
      set("overlap", "off");
    } else if (!list.empty()) {
      set("collectives", to_text(list));
    } else {
      count("gradient-size", 4);
      workload_.assumed["gradient-size"] = "no gradient, since the job made no collective";
    }
  }

  void checkpoints(bool writes) {
    const History& history = selection_->history;
    const double taken = history.total(&Costs::checkpoints);
    if (taken == 0) return;
    double bytes = 0;
    std::size_t writers = 0;
    for (const auto& entry : history.ranks) {
      const Costs sum = sum_of(entry.second);
      bytes += sum.checkpoint_bytes / taken;
      writers += sum.checkpoints > 0 ? 1 : 0;
    }
    count("checkpoint-every", period(&Costs::checkpoints));
    set("checkpoint-by", writers > 1 ? "all" : "first");
    if (writes && bytes >= 1) count("checkpoint-size", bytes);
    const double pause =
        history.total(writes ? &Costs::checkpoint_cpu_seconds : &Costs::checkpoint_seconds) / taken;
    set("checkpoint-pause", as_duration(std::max(pause, 1e-6)));
    if (!writes && bytes >= 1)
      workload_.assumed["checkpoint-dir"] = fmt::format(
          "a checkpoint pauses for as long as it did, and its {} are not written", base::format_size(bytes));
  }

  const record::RunRecord* record_;
  const Selection* selection_;
  const attribution::Timeline* timeline_;
  const attribution::RealJob* job_;
  const TrainerRow* trainer_;
  std::vector<Costs> means_;  ///< by rank
  Costs of_job_;
  double compute_ = 0;
  workload::ImportedWorkload workload_;
};

}  // namespace

workload::ImportedWorkload workload_of(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                                       const std::string& path, bool writes_checkpoints) {
  const auto refuse = [&](const std::string& why) {
    throw base::UsageError(fmt::format("{} does not say what its job does: {}", path, why));
  };
  if (!diagnosis.time_share) refuse(diagnosis.verdict.value().text);
  const Selection selection(record);
  const attribution::Evidence evidence = evidence_from(record, selection);
  if (const std::string& doubt = evidence.timeline.job.value().doubt_about_compute; !doubt.empty())
    refuse(doubt);
  return Describer(record, selection, evidence.timeline)
      .describe(diagnosis.time_share.value().unseen, writes_checkpoints);
}

}  // namespace stallmap::watch
