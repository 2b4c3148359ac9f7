#include "run/judge/loop_evidence.hpp"

#include <algorithm>

#include "attribution/judge/thresholds.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {
namespace {

using attribution::JobStep;
using attribution::Timeline;

JobStep job_step(const record::StepCosts& costs, const LoopRow& row) {
  const double cpu = costs.prep_cpu_seconds + costs.fetch_cpu_seconds;
  return {.for_fetch = costs.data_wait_seconds,
          .handover = row.handover_seconds,
          .restart_cpu = row.restart_cpu_seconds,
          .restart_other = row.restart_other_seconds,
          .cpu_wait = row.cpu_wait_seconds,
          .python = row.host_seconds,
          .copy = costs.copy_wait_seconds,
          .fetch = {.cpu = cpu,
                    .queue = row.queue_seconds,
                    .storage = row.storage_seconds,
                    .other = row.blocked_seconds,
                    .worker_cpu = cpu},
          .batches = 1,
          .epochs = row.epochs};
}

/// Each rank's compute becomes what it would have been on the step's mean batch.
void separate_uneven_work(const std::vector<std::vector<LoopRow>>& rows, Timeline& timeline) {
  for (std::size_t step = 0; step < timeline.steps.front().size(); ++step) {
    const double mean = base::mean(base::each(rows, [&](const auto& own) { return own[step].work; }));
    for (std::size_t rank = 0; rank < rows.size(); ++rank) {
      double& compute = timeline.steps[rank][step].compute_seconds;
      compute -= timeline.job.value().ranks[rank].steps[step].uneven =
          compute * (1 - mean / rows[rank][step].work);
    }
  }
}

/// The others wait for a rank that has no CPU to send with, as it waits for them.
void charge_starved_transfers(Timeline& timeline) {
  std::vector<attribution::JobRank>& ranks = timeline.job.value().ranks;
  std::vector<std::size_t> starved;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (timeline.cpu_saturated(rank) && timeline.ranks[rank].cpu_quota > 0) starved.push_back(rank);
  }
  for (std::size_t step = 0; step < timeline.steps.front().size() && !starved.empty(); ++step) {
    const double transfer = std::ranges::min(
        base::each(timeline.steps, [&](const auto& own) { return own[step].reduce_wait_seconds; }));
    const std::size_t last = *std::ranges::min_element(
        starved, {}, [&](std::size_t rank) { return timeline.steps[rank][step].reduce_wait_seconds; });
    ranks[last].steps[step].cpu_wait += transfer;
    timeline.steps[last][step].reduce_wait_seconds -= transfer;
  }
}

void describe_rank(const RunEvidence& run, const attribution::Ladder& ladder, std::size_t place,
                   Timeline& timeline) {
  attribution::JobRank& rank = timeline.job.value().ranks[place];
  const double weight = 1 / static_cast<double>(rank.steps.size());
  record::StepCosts& mean = timeline.means[place] = {};
  for (const record::StepCosts& step : timeline.steps[place]) mean.add(step, weight);
  for (const JobStep& step : rank.steps) rank.mean.add(step, weight);

  const record::Attributes& settings = run.record->settings;
  rank.workers = static_cast<std::size_t>(run.workers);
  rank.prefetch =
      static_cast<std::size_t>(std::clamp(std::fmax(record::number_of(settings, "prefetch"), 1), 1.0, 1024.0));
  rank.main_cpu = mean.main_cpu_seconds;
  rank.cpus = std::max({run.capacities[place] - rank.main_cpu / mean.step_seconds,
                        rank.mean.fetch.worker_cpu / mean.step_seconds, 1e-3});
  rank.read_bytes = mean.batch_bytes;
  rank.uncached_bytes = mean.batch_bytes * (1 - record::number_of(settings, "cached_share"));
  rank.tensor_bytes = rank.elements = run.batch_size * record::number_of(settings, "tensor_bytes");
  rank.open_share = std::fmax(ladder.open_share, 0);
  rank.read_share = 1 - rank.open_share;
}

/// The steps hold more or fewer starts of an epoch than their share.
void add_epochs(const RunEvidence& run, Timeline& timeline) {
  const double epoch_steps = record::number_of(run.record->settings, "epoch_steps");
  if (!(epoch_steps > 0)) return;
  attribution::RealJob& job = timeline.job.value();
  const attribution::JobRank& rank =
      *std::ranges::max_element(job.ranks, {}, [](const auto& own) { return own.mean.fetch.seconds(); });
  const JobStep& mean = rank.mean;
  const double missing = 1 / epoch_steps - mean.epochs;
  const auto each = [&](double JobStep::*part, const char* setting) {
    return mean.epochs > 0 ? mean.*part / mean.epochs : record::number_of(run.record->settings, setting);
  };
  // The first batch has no queue to come from. A job that waits for every batch loses only the steps that
  // would have run meanwhile.
  const double refill = std::min(mean.fetch.seconds(), run.workers * timeline.means.front().compute_seconds);
  const double on_cpu = refill > 0 ? refill * (mean.fetch.cpu + mean.fetch.queue) / mean.fetch.seconds() : 0;
  job.rare.restart_cpu = missing * (each(&JobStep::restart_cpu, "epoch_cpu_seconds") + on_cpu);
  job.rare.restart_other = missing * (each(&JobStep::restart_other, "epoch_pause_seconds") + refill - on_cpu);
}

void add_checkpoints(const RunEvidence& run, Timeline& timeline) {
  attribution::RealJob& job = timeline.job.value();
  const attribution::Checkpoints written = std::exchange(timeline.checkpoints, {});
  const bool by_first = record::text_of(run.record->settings, "checkpoint_by") == "first";
  job.rare.checkpoint = written.per_step;
  for (std::size_t rank = 0; rank < job.ranks.size(); ++rank) {
    const bool fast =
        !written.slow_hosts.empty() && std::ranges::count(written.slow_hosts, run.ranks[rank].host) == 0;
    job.ranks[rank].long_run_checkpoint =
        by_first && rank > 0 ? 0 : written.per_step / (fast ? run_threshold::kSlowWriter : 1);
  }
}

}  // namespace

double bandwidth_bound(double growth, double gain) {
  // The trial is short, and a slow disk gives it few files, so a small gain is noise.
  if (gain <= attribution::threshold::kMoreThreadsGain) return 1;
  return std::clamp((growth / gain - 1) / (growth - 1), 0.0, 1.0);
}

void add_job(const RunEvidence& run, const attribution::Ladder& ladder, Timeline& timeline) {
  // Workers that are short of time deliver in waves, so only whole rounds of them give the rate.
  const auto round = static_cast<std::size_t>(std::max(run.workers, 1.0));
  const std::size_t recorded = timeline.steps.front().size();
  const std::size_t steps = recorded > round ? recorded / round * round : recorded;

  std::vector<std::vector<LoopRow>> rows(run.ranks.size());
  for (const LoopRow& row : record::stored_rows<LoopRow>(*run.record, run_probe::kPipeline, "loop"))
    rows.at(static_cast<std::size_t>(row.rank)).push_back(row);
  attribution::RealJob& job = timeline.job.emplace();
  job.ranks.resize(rows.size());
  for (std::size_t rank = 0; rank < rows.size(); ++rank) {
    if (rows[rank].size() != recorded)
      throw std::runtime_error("/probes/pipeline/loop does not match its steps");
    timeline.steps[rank].resize(steps);
    job.ranks[rank].given_more_prep = rows[rank].front().prep_work > run_threshold::kSlowHost;
    for (std::size_t step = 0; step < steps; ++step) {
      job.ranks[rank].steps.push_back(job_step(timeline.steps[rank][step], rows[rank][step]));
      timeline.steps[rank][step].data_wait_seconds = timeline.steps[rank][step].copy_wait_seconds = 0;
    }
  }
  separate_uneven_work(rows, timeline);
  charge_starved_transfers(timeline);
  for (std::size_t rank = 0; rank < rows.size(); ++rank) describe_rank(run, ladder, rank, timeline);
  timeline.steps_taken = static_cast<std::int64_t>(steps);
  timeline.step_seconds = base::maximum(base::each(timeline.means, &record::StepCosts::step_seconds));
  timeline.sees_loader = false;
  add_epochs(run, timeline);
  add_checkpoints(run, timeline);

  job.on_gpus = !run.emulated;
  job.knows_shapes = job.has_data_loader = job.pin_memory = true;
  job.persistent_workers = record::number_of(run.record->settings, "persistent_workers") == 1;
  job.has_gradient_buckets = rows.size() > 1 && ladder.rings_over_all && !ladder.starts_with_step;
  job.under_slurm = run.record->environment.contains("SLURM_JOB_ID");
  job.network_findings = ladder.network_findings;
  if (const auto buckets = static_cast<double>(timeline.buckets); timeline.overlap && buckets > 1) {
    job.buckets = {.last_share = std::max(1 / buckets, ladder.exposed_share),
                   .hidden = timeline.means.front().compute_seconds *
                             (1 - record::bucket_ready_share(0, timeline.buckets))};
  }
  if (const attribution::Trials::MoreThreads& trial = ladder.trials.more_readers; trial.gain > 0) {
    job.bandwidth_bound =
        bandwidth_bound(static_cast<double>(trial.threads) / static_cast<double>(round), trial.gain);
  }
}

}  // namespace stallmap::run
