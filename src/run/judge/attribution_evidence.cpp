#include <algorithm>
#include <array>

#include "run/judge/findings.hpp"
#include "run/judge/loop_evidence.hpp"
#include "run/judge/rates.hpp"
#include "run/judge/thresholds.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

using record::Resource;

double seconds_per_byte(const data::FetchRow& row) {
  return row.seconds / static_cast<double>(row.bytes);
}

double seconds_per_sample(const stages::PrepRow& row) {
  return row.seconds / static_cast<double>(row.samples);
}

template <class Row>
attribution::Trials::MoreThreads more_threads(const std::vector<Row>& before, const std::vector<Row>& trial,
                                              double (*cost)(const Row&)) {
  if (trial.empty()) return {};
  return {.gain = base::maximum(base::each(before, cost)) / base::maximum(base::each(trial, cost)),
          .threads = trial.front().threads};
}

double crowded_prep(const RunEvidence& run) {
  std::vector<double> ratios;
  for (const stages::PrepRow& alone : run.one_prep_thread) {
    const auto rank = static_cast<std::size_t>(alone.rank);
    const stages::PrepRow& all = run.prep[rank];
    if (alone.samples == 0) continue;
    const bool share_cores =
        all.threads > run.ranks[rank].cores || run.nodes.front().job_cpus > run.nodes.front().cores;
    ratios.push_back(all.cpu_seconds / static_cast<double>(all.samples) /
                     (alone.cpu_seconds / static_cast<double>(alone.samples)) /
                     (share_cores ? run_threshold::kSharedCore : 1));
  }
  return base::low_median(ratios);
}

attribution::Trials trials_of(const RunEvidence& run) {
  return {.more_readers = more_threads(run.fetch, run.more_readers, seconds_per_byte),
          .more_prep_threads = more_threads(run.prep, run.more_prep_threads, seconds_per_sample),
          .prep_was_unbound = run.parameter(run_probe::kMorePrepThreads, "unbound") == 1,
          .crowded_prep = crowded_prep(run),
          .crowded_prep_skipped = !run.why_skipped(run_probe::kOnePrepThread).empty(),
          .overlapped_step = run.overlapped ? run.overlapped->step_seconds : NAN,
          .deeper_prefetch_step = run.deeper_prefetch ? run.deeper_prefetch->step_seconds : NAN,
          .deeper_prefetch = kDeeperPrefetch,
          .tested_links = !run.links.empty()};
}

void add_reads(const RunEvidence& run, attribution::Ladder& ladder) {
  for (std::size_t rank = 0; rank < run.fetch.size(); ++rank) {
    const double unpaced = 1 - run.fetch[rank].paced_seconds / run.fetch[rank].seconds;
    ladder.read_seconds_per_byte.push_back(run.fetch_is_cpu_bound(rank)
                                               ? 0
                                               : ladder.alone[Resource::storage][rank] * unpaced /
                                                     (run.batch_size * run.sample_bytes));
  }
  const data::FetchRow& slowest = *std::ranges::max_element(run.fetch, {}, seconds_per_byte);
  ladder.open_share = slowest.open_seconds / slowest.read_seconds;
  if (slowest.requests > 0) {
    ladder.first_byte_share = slowest.first_byte_seconds / slowest.request_seconds;
    ladder.request_bytes = static_cast<double>(slowest.bytes) / static_cast<double>(slowest.requests);
    ladder.reads_rows = run.parameter(workload::kDataProbe, "at_random") == 1;
    ladder.retry_share = slowest.retry_seconds / (slowest.retry_seconds + slowest.request_seconds);
  }
  if (!run.cached_reads.empty()) {
    const data::FetchRow& warm = run.cached_reads.at(static_cast<std::size_t>(slowest.rank));
    const auto blocked = [](const data::FetchRow& row) {
      return std::fmax(row.read_seconds - row.cpu_seconds - std::fmax(row.cpu_wait_seconds, 0), 0) /
             static_cast<double>(row.bytes);
    };
    ladder.cached_cost = blocked(slowest) > 0 ? std::fmin(blocked(warm) / blocked(slowest), 1) : 0;
  }
  if (run.read_method != "memory" && run.read_method != "cached") ladder.cached_share = run.cached_fraction;
  const record::ProbeRecord* data = run.record->find_probe(workload::kDataProbe);
  constexpr std::array kLocal{"ext4", "xfs", "btrfs", "zfs", "tmpfs"};
  ladder.local_storage =
      data != nullptr &&
      std::find(kLocal.begin(), kLocal.end(), record::text_of(data->parameters, "file_system")) != kLocal.end();
}

void add_prep(const RunEvidence& run, attribution::Ladder& ladder) {
  const stages::PrepRow& slowest = *std::ranges::max_element(run.prep, {}, seconds_per_sample);
  const auto rank = static_cast<std::size_t>(slowest.rank);
  ladder.prep_cpus = slowest.cpu_seconds / slowest.seconds;
  // A hand-over to another process is a short wait too.
  if (slowest.blocked_share() > run_threshold::kPrepBlocked) ladder.prep_blocked = slowest.blocked_share();
  ladder.prep_crowded_out =
      slowest.cpu_wait_seconds > 0 &&
      run.capacities[rank] < attribution::threshold::kCrowdedOut *
                                 std::min(static_cast<double>(slowest.threads), run.ranks[rank].cpu_allowance);
}

void add_network(const RunEvidence& run, attribution::Ladder& ladder) {
  const auto parameter = [&](const char* name) { return run.parameter(run_probe::kNetwork, name); };
  ladder.exposed_share = std::fmax(parameter("exposed_share"), 0);
  ladder.starts_with_step = parameter("starts_with_step") == 1;
  // NCCL reduces the buckets one after another, and the ring all at once.
  const double turns = std::fmax(run.emulated ? 1 : parameter("buckets"), parameter("calls"));
  if (run.network) ladder.latency_share = turns * parameter("latency_seconds") / run.network->step_seconds;
  ladder.rings_over_all = parameter("rings_over_all") != 0;
  ladder.wire_bytes_per_step = parameter("wire_bytes_per_step");
  add_network_findings(run, ladder.network_findings);
}

attribution::Ladder ladder_of(const RunEvidence& run) {
  attribution::Ladder ladder;
  for (const Resource resource : record::kResources)
    ladder.alone[resource] = batch_seconds_alone(run, resource);
  add_reads(run, ladder);
  add_prep(run, ladder);
  add_network(run, ladder);
  const Rung& gpu = run.gpu.value();
  ladder.gpu_means.assign(gpu.ranks.begin(), gpu.ranks.end());
  ladder.gpu_telemetry = record::stored_rows<record::TelemetryRow>(*run.record, run_probe::kGpu, "telemetry");
  if (const double share = memory_share(run); !std::isnan(share))
    ladder.gpu_bound = share > attribution::threshold::kMainPart ? "memory" : "arithmetic";
  ladder.gpu_memory_bytes = run.parameter(run_probe::kGpu, "gpu_memory_bytes");
  ladder.polls_for_batches = run.parameter(run_probe::kPipeline, "sleeps_for_batches") != 1;
  ladder.gpu_step = gpu.step_seconds;
  if (run.gpu_network) ladder.with_network_step = run.gpu_network->step_seconds;
  if (run.gpu_network_prep) ladder.with_prep_step = run.gpu_network_prep->step_seconds;
  ladder.trials = trials_of(run);
  return ladder;
}

/// Each epoch deals the files out anew, so a node's page cache must hold all of them.
bool fits_in_memory(const RunEvidence& run) {
  if (run.read_method == "s3") return false;
  double bytes = run.record->settings.contains("unpacked_sample_bytes")
                     ? run.parameter(workload::kDataProbe, "bytes")
                     : run.samples() * run.sample_bytes;
  // A scratch set stands for the workload's, which may be far larger.
  const record::Attributes& settings = run.record->settings;
  if (run.parameter(workload::kDataProbe, "synthetic") == 1)
    bytes = std::fmax(bytes, record::number_of(settings, "files") *
                                 record::number_of(settings, "samples_per_file") * run.sample_bytes);
  return run.parameter(workload::kDataProbe, "complete") == 1 &&
         std::ranges::all_of(run.nodes, [&](const record::NodeRow& node) {
           return bytes <= run_threshold::kFitsInMemory * static_cast<double>(node.memory_bytes);
         });
}

/// The stored one, with what the other probes know better.
attribution::Timeline timeline_of(const RunEvidence& run) {
  std::optional<attribution::Timeline> timeline = attribution::stored_timeline(*run.record);
  if (!timeline) throw std::runtime_error("/probes/pipeline/steps does not match /ranks");
  timeline->sample_bytes = run.sample_bytes;
  for (std::size_t rank = 0; rank < run.ranks.size(); ++rank) {
    timeline->loaders[rank] = {.read_threads = static_cast<double>(run.fetch[rank].threads),
                               .prep_threads = static_cast<double>(run.prep[rank].threads),
                               .cpus = run.capacities[rank]};
  }
  timeline->sees_loader = true;
  timeline->data_fits_in_memory =
      fits_in_memory(run) && !run.record->settings.contains("watched_cold_after_an_epoch") &&
      !(record::number_of(run.record->settings, "cached_share") > attribution::threshold::kMostCached);
  timeline->checkpoints = static_cast<const attribution::Checkpoints&>(run.checkpoints);
  return std::move(*timeline);
}

}  // namespace

attribution::Evidence attribution_evidence(const RunEvidence& run) {
  attribution::Evidence evidence{
      .timeline = timeline_of(run),
      .ladder = ladder_of(run),
      .hints = {.more_steps = "give a longer --time",
                .test_links = run.nodes.size() < 3
                                  ? "run on three nodes or more, with enough --time to test each"
                                  : "give a longer --time, or run stallmap links on these nodes",
                .test_copies = "Check their links with stallmap peer",
                .test_prep = "a longer --time would tell cores from memory bandwidth"}};
  if (!std::isnan(run.workers)) add_job(run, evidence.ladder.value(), evidence.timeline);
  return evidence;
}

}  // namespace stallmap::run
