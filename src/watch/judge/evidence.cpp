#include "watch/judge/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "attribution/judge/thresholds.hpp"
#include "attribution/schedule/stages.hpp"
#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "record/step_rows.hpp"
#include "watch/judge/blocked.hpp"
#include "watch/judge/network.hpp"
#include "watch/judge/thresholds.hpp"
#include "watch/judge/traffic.hpp"

namespace stallmap::watch {
namespace {

using attribution::JobRank;
using attribution::JobStep;
using attribution::Timeline;

double restart_on_cpus(const Costs& step) {
  return std::min(step.restart_seconds, step.restart_cpu_seconds);
}

/// Lays the ranks' steps out as if they met once, at the end. Evaluation is cut out, with the others' wait for
/// it.
void add_steps(const Selection& selection, const std::vector<Costs>& sums, const std::vector<Blocked>& blocked,
               bool opaque, Timeline& timeline) {
  const std::size_t ranks = selection.steps.size();
  std::vector<double> own(ranks);
  for (std::size_t step = 0; step < selection.steps.front().size(); ++step) {
    const auto over_ranks = [&](const auto& get) {
      return base::each(selection.steps,
                        [&](const std::vector<Costs>& steps) { return std::invoke(get, steps[step]); });
    };
    const auto least = [&](double Costs::*cost) { return std::ranges::min(over_ranks(cost)); };
    const double least_compute = least(&Costs::compute_seconds);
    const double least_overlap = least(&Costs::overlapped_seconds);
    double with_evaluation = 0;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      const Costs& costs = selection.steps[rank][step];
      // Where compute holds waits for other ranks, that of the rank which came last has the fewest.
      double compute = opaque ? least_compute : costs.compute_seconds;
      // A kernel that waits for a late rank takes processors from the compute beside it.
      compute -= std::clamp(watch_threshold::kOverlapSlowdown * (costs.overlapped_seconds - least_overlap), 0.0,
                            compute - least_compute);
      const double hidden_wait = costs.compute_seconds - compute;
      timeline.job.value().ranks[rank].steps.push_back(
          job_step(costs, blocked[rank], timeline.job.value().on_gpus, compute));
      timeline.steps[rank].push_back({.compute_seconds = compute});
      const double all =
          costs.step_seconds - costs.reduce_wait_seconds - costs.early_wait_seconds - hidden_wait;
      with_evaluation = std::max(with_evaluation, all);
      own[rank] = all - costs.evaluation_seconds;
    }
    // With a rank missing, the others may all have waited for that one.
    double transfer = selection.missing.empty() || selection.sampled
                          ? least(&Costs::reduce_wait_seconds) + least(&Costs::early_wait_seconds)
                          : 0;
    const auto last = static_cast<std::size_t>(std::ranges::max_element(own) - own.begin());
    const double whole = base::mean(over_ranks(&Costs::step_seconds)) - (with_evaluation - own[last]);
    // The threads that carry a starved rank's collectives wait for the CPU as its training thread does.
    if (sums[last].cpu_wait_seconds > sums[last].main_cpu_seconds) {
      const double starved =
          std::min(transfer, sums[last].cpu_wait_seconds / static_cast<double>(selection.steps[last].size()));
      timeline.job.value().ranks[last].steps.back().cpu_wait += starved;
      own[last] += starved;
      transfer -= starved;
    }
    const double latest = own[last];
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      timeline.steps[rank].back().reduce_wait_seconds = transfer + latest - own[rank];
      timeline.steps[rank].back().step_seconds = whole;
    }
  }
}

/// Each rank's steps as they were. Their waits are in the schedule.
void add_scheduled_steps(const Selection& selection, const std::vector<Blocked>& blocked, Timeline& timeline) {
  const Dependencies& dependencies = selection.dependencies.value();
  attribution::RealJob& job = timeline.job.value();
  for (std::size_t step = 0; step < selection.steps.front().size(); ++step) {
    const double whole =
        base::mean(base::each(selection.steps, [&](const auto& own) { return own[step].step_seconds; }));
    for (std::size_t rank = 0; rank < job.ranks.size(); ++rank) {
      const Costs& costs = selection.steps[rank][step];
      double compute = costs.compute_seconds;
      JobStep& own = job.ranks[rank].steps.emplace_back(job_step(costs, blocked[rank], job.on_gpus, compute));
      // The schedule has no place for compute that is not the passes'.
      own.copy += compute - costs.compute_seconds;
      timeline.steps[rank].push_back(
          {.step_seconds = whole,
           .compute_seconds = costs.compute_seconds,
           .reduce_wait_seconds = costs.reduce_wait_seconds + costs.early_wait_seconds});
    }
  }
  job.knows_shapes =
      std::ranges::all_of(dependencies.sizes, [](const auto& own) { return base::maximum(own) > 0; });
  attribution::add_schedule(dependencies.linked, dependencies.sample, dependencies.groups, dependencies.sizes,
                            timeline);
  // A later stage is fed by the one before it, so no unknown loader is in its gaps. A trace's may be waits.
  for (std::size_t rank = 0; rank < job.ranks.size() && !job.sampled; ++rank) {
    for (std::size_t step = 0; timeline.schedule->stage_of[rank] > 0 && step < job.ranks[rank].steps.size();
         ++step)
      job.ranks[rank].steps[step].python += selection.steps[rank][step].unseen_seconds;
  }
}

void separate_uneven_work(const Selection& selection, Timeline& timeline) {
  attribution::ByRankAndStep sizes;
  attribution::ByRankAndStep computes;
  std::vector<std::size_t> all;
  for (const std::vector<Costs>& own : selection.steps) {
    sizes.push_back(base::each(own, &Costs::elements));
    computes.push_back(base::each(timeline.steps[all.size()], &record::StepCosts::compute_seconds));
    all.push_back(all.size());
  }
  attribution::even_out(all, sizes, computes);
  for (const std::size_t rank : all) {
    for (std::size_t step = 0; step < computes[rank].size(); ++step) {
      timeline.job.value().ranks[rank].steps[step].uneven =
          std::exchange(timeline.steps[rank][step].compute_seconds, computes[rank][step]) -
          computes[rank][step];
    }
  }
}

/// A rank's part of the samples of a step. The ranks of a pipeline, or of a tensor group, share theirs.
double samples_per_rank(const std::vector<Costs>& sums, double steps, const Timeline& timeline) {
  if (!timeline.schedule) return base::mean(base::each(sums, &Costs::samples)) / steps;
  const attribution::Schedule& schedule = *timeline.schedule;
  std::vector<double> loaded;
  for (const std::size_t rank : schedule.stages.front().ranks) {
    if (sums[rank].samples > 0) loaded.push_back(sums[rank].samples);
  }
  return base::mean(loaded) / steps / static_cast<double>(schedule.stages.size() * schedule.tensor_ranks);
}

std::string doubt_about_compute(const Selection& selection) {
  if (selection.steps.size() + selection.missing.size() < 2) return "";
  if (selection.usually(&Costs::opaque_collectives)) {
    return selection.sampled ? "the job has several ranks, but no kernel was known as communication, so its "
                               "compute may hold waits"
                             : "the job has collectives inside compiled code, so its compute cannot be told "
                               "from its waits for other ranks";
  }
  if (!selection.dependencies || !selection.dependencies->linked.empty()) return "";
  return selection.sampled
             ? "the job has pipeline stages or several groups, and its traces do not say who was in each call"
             : "the job has pipeline stages or several groups, and its ranks' calls could not be matched up";
}

/// A worker hands a batch over on other threads, which wait for the interpreter's lock while it makes the next.
/// So where it never rests, a long hand-over is a wait for its fetches.
void shorten_busy_handovers(const Selection& selection, const std::vector<Costs>& sums,
                            attribution::RealJob& job) {
  std::vector<std::size_t> busy;
  std::vector<double> usual_handover;
  for (std::size_t rank = 0; rank < sums.size(); ++rank) {
    const double workers = static_cast<double>(selection.trainers[rank].num_workers);
    if (workers > 0 &&
        sums[rank].prep_cpu_seconds > watch_threshold::kBusyWorker * workers * sums[rank].step_seconds) {
      busy.push_back(rank);
    } else if (sums[rank].batches > 0) {
      usual_handover.push_back(sums[rank].handover_seconds / sums[rank].batches);
    }
  }
  const double most =
      usual_handover.empty() ? attribution::threshold::kNewHandover : base::low_median(usual_handover);
  for (const std::size_t rank : busy) {
    for (JobStep& step : job.ranks[rank].steps) {
      const double excess = std::max(step.handover - most * step.batches, 0.0);
      step.handover -= excess;
      step.for_fetch += excess;
    }
  }
}

bool catches_up(const std::vector<Costs>& steps) {
  return base::mean(base::each(steps, &Costs::caught_up)) > watch_threshold::kMostSteps;
}

/// A GPU that keeps up with its launches while the others fall behind theirs is not slow: its process is.
void add_slow_launches(const Selection& selection, Timeline& timeline) {
  std::vector<std::size_t> paced;
  std::vector<std::size_t> others;
  for (std::size_t rank = 0; rank < selection.steps.size(); ++rank)
    (catches_up(selection.steps[rank]) ? paced : others).push_back(rank);
  for (std::size_t step = 0; step < selection.steps.front().size() && !paced.empty(); ++step) {
    const double typical = base::high_median(
        base::each(others, [&](std::size_t rank) { return timeline.steps[rank][step].compute_seconds; }));
    for (const std::size_t rank : paced) {
      double& compute = timeline.steps[rank][step].compute_seconds;
      compute -= timeline.job.value().ranks[rank].steps[step].launches = std::max(compute - typical, 0.0);
    }
  }
}

/// A GPU works on through a garbage collection for as long as it has kernels queued. The recorder cannot know
/// how long that was, but the step's compute cannot have been less than the rank's usual one.
void return_hidden_collections(const Selection& selection, Timeline& timeline) {
  for (std::size_t rank = 0; rank < selection.steps.size(); ++rank) {
    const double usual_compute =
        base::low_median(base::each(timeline.steps[rank], &record::StepCosts::compute_seconds));
    for (std::size_t step = 0; step < timeline.steps[rank].size(); ++step) {
      double& collection = timeline.job.value().ranks[rank].steps[step].collection;
      const double hidden =
          std::clamp(usual_compute - timeline.steps[rank][step].compute_seconds, 0.0, collection);
      collection -= hidden;
      timeline.steps[rank][step].compute_seconds += hidden;
    }
  }
}

/// Nothing in the steps says how long a GPU was idle between two kernels. NVML's share of the time with a
/// kernel does.
void add_launches(const Selection& selection, Timeline& timeline) {
  attribution::RealJob& job = timeline.job.value();
  const double share = base::mean(base::each(selection.trainers, [&](const TrainerRow& trainer) {
    const record::TelemetryRow* row = timeline.telemetry.value().row(static_cast<std::size_t>(trainer.rank));
    return row != nullptr ? row->kernel_time_share : NAN;
  }));
  // A collective's kernel counts there too, even while it only waits.
  const double step = base::mean(base::each(timeline.steps.front(), &record::StepCosts::step_seconds));
  const double idle =
      1 - share * step / base::mean(base::each(timeline.steps.front(), &record::StepCosts::compute_seconds));
  if (!(idle > 0)) {
    job.doubt_about_compute =
        "the GPU finishes its kernels as fast as they are launched, and NVML did not show how long it is idle "
        "between them";
    return;
  }
  for (std::size_t rank = 0; rank < job.ranks.size(); ++rank) {
    for (std::size_t at = 0; at < job.ranks[rank].steps.size(); ++at) {
      double& compute = timeline.steps[rank][at].compute_seconds;
      compute -= job.ranks[rank].steps[at].launches = compute * idle;
    }
  }
}

void describe_rank(const TrainerRow& trainer, const record::RankRow& binding, const Costs& mean,
                   const Blocked& blocked, JobRank& rank) {
  const auto count = [](std::int64_t value, std::int64_t most) {
    return static_cast<std::size_t>(std::clamp<std::int64_t>(value, 0, most));
  };
  rank.workers = count(trainer.num_workers, 512);
  rank.prefetch = trainer.prefetch_factor > 0 ? count(trainer.prefetch_factor, 64) : 2;
  rank.main_cpu = std::max(mean.main_cpu_seconds - (rank.workers == 0 ? mean.worker_cpu_seconds : 0), 0.0);
  rank.read_bytes = mean.batch_bytes;
  rank.uncached_bytes = mean.storage_bytes;
  rank.tensor_bytes = mean.tensor_bytes;
  rank.elements = mean.elements;
  rank.parameters = static_cast<double>(std::max<std::int64_t>(trainer.parameters, 0));
  rank.read_share = blocked.reads;
  rank.open_share = blocked.opens;
  // Its workers can have what they use, and its part of what is idle. Even on a full node, they can have what
  // one of them gets when it asks.
  const double used = mean.worker_cpu_seconds / (mean.step_seconds - mean.restart_seconds);
  const double served = mean.prep_cpu_seconds / (mean.prep_cpu_seconds + mean.prep_queue_seconds);
  const double most = std::fmin(std::fmax(used + trainer.idle_cpus, served),
                                binding.cpu_allowance - rank.main_cpu / mean.step_seconds);
  if (!std::isnan(most)) rank.cpus = std::fmax(std::fmax(most, watch_threshold::kLeastCpus * used), 1e-3);
}

/// The recorded steps may hold no checkpoint, or the only one.
void add_rare_pauses(const Selection& selection, Timeline& timeline) {
  attribution::RealJob& job = timeline.job.value();
  const double all_steps = selection.history.steps();
  const auto count = static_cast<double>(selection.steps.front().size());
  const auto more = [&](const auto& cost) {
    double recorded = 0;
    for (std::size_t step = 0; step < selection.steps.front().size(); ++step)
      recorded += base::maximum(
          base::each(selection.steps, [&](const auto& own) { return std::invoke(cost, own[step]); }));
    return all_steps > count + 1 ? selection.history.total(cost) / all_steps - recorded / count : 0;
  };
  job.rare = {
      .checkpoint = more(&Costs::checkpoint_seconds),
      .restart_cpu = more(restart_on_cpus),
      .restart_other = more([](const Costs& step) { return step.restart_seconds - restart_on_cpus(step); })};
  job.checkpoint_cpu_share = std::fmin(selection.history.total(&Costs::checkpoint_cpu_seconds) /
                                           selection.history.total(&Costs::checkpoint_seconds),
                                       1);
  for (std::size_t at = 0; at < job.ranks.size(); ++at) {
    const auto own = selection.history.ranks.find(selection.trainers[at].rank);
    if (own == selection.history.ranks.end()) continue;
    for (const WindowRow& window : own->second)
      job.ranks[at].long_run_checkpoint +=
          window.checkpoint_seconds * static_cast<double>(window.steps) / all_steps;
  }
}

void describe_job(const record::RunRecord& record, const Selection& selection, const Costs& mean,
                  attribution::RealJob& job) {
  const TrainerRow& first = selection.trainers.front();
  job.has_data_loader = first.loader == "map" || first.loader == "iterable";
  job.persistent_workers = first.persistent_workers == 1;
  job.pin_memory = first.pin_memory == 1 || !job.has_data_loader;
  job.has_gradient_buckets = first.buckets > 0;
  job.traffic = {.calls = std::max(mean.collectives, static_cast<double>(first.buckets)),
                 .gradient_bytes = static_cast<double>(first.gradient_bytes)};
  for (const transport::StepCollective& kind : traffic_of(record, first, mean.collectives))
    job.traffic.bytes += static_cast<double>(kind.bytes * kind.count);
  job.traffic.bytes = std::max(job.traffic.bytes, job.traffic.gradient_bytes);
  job.under_slurm = record.environment.contains("SLURM_JOB_ID");
  const auto wrappers =
      static_cast<double>(record::stored_rows<WrapperRow>(record, kJobProbe, "wrappers").size());
  job.ranks_per_task =
      std::max(std::round(static_cast<double>(selection.all_trainers.size()) / std::max(wrappers, 1.0)), 1.0);
  if (first.buckets > 1 && first.last_bucket_bytes > 0 && first.gradient_bytes >= first.last_bucket_bytes) {
    const auto share = [&](std::int64_t bytes) {
      return static_cast<double>(bytes) / static_cast<double>(first.gradient_bytes);
    };
    job.buckets = {.last_share = share(first.last_bucket_bytes),
                   .hidden = mean.backward_seconds * (1 - share(first.first_bucket_bytes))};
  }
}

void add_placement(const record::RunRecord& record, const Selection& selection, Timeline& timeline) {
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  std::set<std::string> hosts;
  for (const TrainerRow& trainer : selection.trainers) {
    if (trainer.rank < 0 || trainer.rank >= std::ssize(ranks))
      throw std::runtime_error("/probes/job/trainers does not match /ranks");
    hosts.insert(timeline.ranks.emplace_back(ranks[static_cast<std::size_t>(trainer.rank)]).host);
  }
  timeline.nodes = record::from_table<record::NodeRow>(record.nodes);
  std::erase_if(timeline.nodes, [&](const record::NodeRow& node) { return !hosts.contains(node.host); });
  if (timeline.nodes.empty()) throw std::runtime_error("/ranks does not match /nodes");
}

attribution::Hints hints_for(const Timeline& timeline) {
  std::vector<std::string> hosts;
  for (const record::NodeRow& node : timeline.nodes) hosts.push_back(node.host);
  if (timeline.job.value().sampled) {
    return {
        .more_steps = "trace more steps",
        .try_again = "run the job under stallmap watch, which sees more of it",
        .test_links = "run stallmap links on the job's nodes",
        .see_compute = "run the job under stallmap watch, or trace it again over NCCL with a recent PyTorch"};
  }
  return {
      .more_steps = "let the job run for longer",
      .try_again = "if the job has a loader of its own, mark its waits for a batch with stallmap_marks.data()",
      .test_links = fmt::format("run: srun --mpi=pmix --nodelist='{}' --ntasks-per-node 1 stallmap links",
                                base::host_list(hosts))};
}

}  // namespace

JobStep job_step(const Costs& step, const Blocked& blocked, bool on_gpu, double& compute) {
  JobStep own{.handover = std::max(step.handover_seconds, 0.0),
              .restart_cpu = restart_on_cpus(step),
              .restart_other = step.restart_seconds - restart_on_cpus(step),
              .cpu_wait = step.cpu_wait_seconds,
              .python = step.host_seconds - step.launch_seconds,
              .launches = step.launch_seconds,
              .collection = std::max(step.gc_seconds, 0.0),
              .checkpoint = step.checkpoint_seconds,
              .batches = step.batches,
              .epochs = step.epochs};
  own.for_fetch = std::max(step.data_wait_seconds - own.handover - step.restart_seconds, 0.0);
  own.fetch = {.cpu = step.prep_cpu_seconds,
               .queue = step.prep_queue_seconds,
               .storage = step.blocked_seconds * blocked.storage,
               .other = step.blocked_seconds * (1 - blocked.storage),
               .worker_cpu = step.worker_cpu_seconds};
  // A fetch that waits for its process's other threads waits for the CPU time that those take.
  const double for_threads = std::clamp(step.worker_cpu_seconds - step.prep_cpu_seconds, 0.0, own.fetch.other);
  own.fetch.other -= for_threads;
  own.fetch.cpu += for_threads;
  if (own.fetch.seconds() <= 0) own.fetch.other = own.for_fetch;

  const double most_copy = on_gpu ? step.tensor_bytes / watch_threshold::kSlowestCopy : 0;
  const double on_device = std::min(step.copy_wait_seconds, most_copy);
  const double blocking = std::min({step.ready_seconds, most_copy - on_device, own.python});
  own.copy = on_device + blocking;
  own.python -= blocking;
  compute += step.copy_wait_seconds - on_device;
  return own;
}

bool launch_bound(const Selection& selection) {
  return std::ranges::all_of(selection.steps, catches_up);
}

attribution::Evidence evidence_from(const record::RunRecord& record, const Selection& selection) {
  const std::size_t ranks = selection.trainers.size();
  const auto count = static_cast<double>(selection.steps.front().size());
  std::vector<Costs> sums(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    for (const Costs& step : selection.steps[rank]) sums[rank].add(step, 1);
  }
  const std::vector<Blocked> blocked = blocked_in(sums);

  Timeline timeline;
  add_placement(record, selection, timeline);
  timeline.telemetry.emplace(record, record::kStepsProbe);
  timeline.steps.resize(ranks);
  attribution::RealJob& job = timeline.job.emplace();
  job.ranks.resize(ranks);
  job.on_gpus = selection.trainers.front().device == "cuda";
  job.knows_shapes = std::ranges::all_of(sums, [](const Costs& sum) { return sum.elements > 0; });
  job.sampled = selection.sampled;
  job.doubt_about_compute = doubt_about_compute(selection);
  const bool opaque = !job.doubt_about_compute.empty();
  if (!opaque && selection.dependencies && !selection.dependencies->linked.empty()) {
    add_scheduled_steps(selection, blocked, timeline);
  } else {
    add_steps(selection, sums, blocked, opaque, timeline);
    if (job.on_gpus && !opaque && !job.sampled) {
      return_hidden_collections(selection, timeline);
      (launch_bound(selection) ? add_launches : add_slow_launches)(selection, timeline);
    }
    separate_uneven_work(selection, timeline);
  }
  shorten_busy_handovers(selection, sums, job);
  if (!selection.missing.empty()) {
    job.doubt_about_network =
        fmt::format("only {} of {} ranks were seen, so it may be a wait for one of the others", ranks,
                    ranks + selection.missing.size());
  }

  Costs of_job;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    Costs mean;
    mean.add(sums[rank], 1 / count);
    of_job.add(mean, 1 / static_cast<double>(ranks));
    describe_rank(selection.trainers[rank], timeline.ranks[rank], mean, blocked[rank], job.ranks[rank]);
    for (const JobStep& step : job.ranks[rank].steps) job.ranks[rank].mean.add(step, 1 / count);
    record::StepCosts& own = timeline.means.emplace_back();
    for (const record::StepCosts& step : timeline.steps[rank]) own.add(step, 1 / count);
  }
  describe_job(record, selection, of_job, job);
  job.network_findings = slow_links(record, timeline);
  add_rare_pauses(selection, timeline);
  timeline.steps_taken = std::ssize(selection.steps.front());
  timeline.step_seconds = timeline.means.front().step_seconds;
  if (!(timeline.step_seconds > 0 && timeline.whole_step() > 0))
    throw std::runtime_error("/probes/pipeline/steps has impossible step times");
  timeline.batch_size = samples_per_rank(sums, count, timeline);
  timeline.sample_bytes = record::number_of(record.settings, "sample_bytes");
  timeline.mixed_collectives =
      ranks + selection.missing.size() > 1 && (!job.has_gradient_buckets || timeline.schedule);
  timeline.overlap = job.buckets.hidden > 0 || (timeline.mixed_collectives && job.on_gpus);
  attribution::Hints hints = hints_for(timeline);
  return {.timeline = std::move(timeline), .hints = std::move(hints)};
}

}  // namespace stallmap::watch
