#include "run/judge/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/statistics.hpp"
#include "run/judge/thresholds.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

namespace name = run_probe;

template <class Row>
std::vector<Row> passed_rows(const record::RunRecord& record, const char* probe, const char* table) {
  const record::ProbeRecord* found = record.find_probe(probe);
  if (found == nullptr || found->status != record::probe_status::kPassed) return {};
  return record::from_table<Row>(found->table(table));
}

[[noreturn]] void contradiction(const char* probe, const char* table) {
  throw std::runtime_error(fmt::format("/probes/{}/{} does not match /ranks", probe, table));
}

template <class Row>
std::vector<Row> by_rank(const record::RunRecord& record, const char* probe, const char* table) {
  std::vector<Row> rows = passed_rows<Row>(record, probe, table);
  if (!rows.empty() && rows.size() != record.ranks.rows()) contradiction(probe, table);
  for (std::size_t rank = 0; rank < rows.size(); ++rank) {
    if (rows[rank].rank != static_cast<std::int64_t>(rank)) contradiction(probe, table);
  }
  return rows;
}

std::optional<Rung> rung_of(const record::RunRecord& record, const char* probe) {
  Rung rung{.ranks = by_rank<record::StepSummaryRow>(record, probe, "summary")};
  if (rung.ranks.empty() || rung.ranks.front().steps <= 0) return std::nullopt;
  rung.steps = rung.ranks.front().steps;
  rung.warmed_up = record::number_of(record.find_probe(probe)->parameters, "warmed_up") == 1;
  rung.step_seconds = base::maximum(base::each(rung.ranks, &record::StepCosts::step_seconds));
  if (!(rung.step_seconds > 0) || std::isinf(rung.step_seconds)) {
    throw std::runtime_error(fmt::format("/probes/{}/summary has impossible step times", probe));
  }
  return rung;
}

/// Ranks that share CPUs or a quota get unequal parts of them in a short probe, so they are taken together.
std::vector<double> capacities_of(const std::vector<record::RankRow>& ranks,
                                  const std::vector<stages::PrepRow>& prep) {
  std::map<std::pair<std::string, std::string>, std::vector<double>> obtained;
  for (std::size_t rank = 0; rank < prep.size(); ++rank) {
    // Threads that are blocked ask for less than they could have.
    const auto threads = static_cast<double>(prep[rank].threads);
    const double asked = std::min(threads * (1 - prep[rank].blocked_share()), ranks[rank].cpu_allowance) /
                         std::min(threads, ranks[rank].cpu_allowance);
    obtained[{ranks[rank].host, ranks[rank].cpu_list}].push_back(prep[rank].cpu_seconds / prep[rank].seconds /
                                                                 (asked > 0 ? asked : 1));
  }
  std::vector<double> capacities = base::each(ranks, &record::RankRow::cpu_allowance);
  for (std::size_t rank = 0; rank < prep.size(); ++rank) {
    const double cpus = base::mean(obtained[{ranks[rank].host, ranks[rank].cpu_list}]);
    if (cpus > 0 && cpus < run_threshold::kShortOfCpus *
                               std::min(static_cast<double>(prep[rank].threads), capacities[rank]))
      capacities[rank] = cpus;
  }
  return capacities;
}

}  // namespace

RunEvidence::RunEvidence(const record::RunRecord& run)
    : record(&run),
      nodes(record::from_table<record::NodeRow>(run.nodes)),
      ranks(record::from_table<record::RankRow>(run.ranks)),
      batch_size(record::number_of(run.settings, "batch_size")),
      emulated(record::text_of(run.settings, "device") == "emulated"),
      workers(std::clamp(record::number_of(run.settings, "num_workers"), 0.0, 1024.0)),
      fetch(by_rank<data::FetchRow>(run, name::kFetch, "ranks")),
      prep(by_rank<stages::PrepRow>(run, name::kPrep, "ranks")),
      gpu(rung_of(run, name::kGpu)),
      network(rung_of(run, name::kNetwork)),
      gpu_network(rung_of(run, name::kGpuNetwork)),
      gpu_network_prep(rung_of(run, name::kGpuNetworkPrep)),
      pipeline(rung_of(run, name::kPipeline)),
      pipeline_reads(by_rank<data::FetchRow>(run, name::kPipeline, "reads")),
      links(passed_rows<LinkRow>(run, name::kLinks, "pairs")),
      fetch_network(rung_of(run, name::kFetchNetwork)),
      reads_beside_network(by_rank<data::FetchRow>(run, name::kFetchNetwork, "reads")),
      overlapped(rung_of(run, name::kOverlapped)),
      deeper_prefetch(rung_of(run, name::kDeeperPrefetch)),
      more_readers(by_rank<data::FetchRow>(run, name::kMoreReaders, "ranks")),
      cached_reads(by_rank<data::FetchRow>(run, name::kCachedReads, "ranks")),
      more_prep_threads(by_rank<stages::PrepRow>(run, name::kMorePrepThreads, "ranks")),
      one_prep_thread(by_rank<stages::PrepRow>(run, name::kOnePrepThread, "ranks")),
      sample_bytes(record::number_of(run.settings, "sample_bytes")),
      checkpoints(run) {
  capacities = capacities_of(ranks, prep);
  double files = 0;
  double bytes = 0;
  double read = 0;
  double cached = 0;
  for (const auto* reads : {&fetch, &pipeline_reads}) {
    // Only the pipeline unpacks what it reads.
    if (run.settings.contains("unpacked_sample_bytes") && !reads->empty()) files = bytes = 0;
    for (const data::FetchRow& row : *reads) {
      files += static_cast<double>(row.files);
      bytes += static_cast<double>(row.file_bytes);
      if (row.bytes == 0) continue;
      read += static_cast<double>(row.bytes);
      cached += static_cast<double>(row.bytes) * row.cached_fraction;
      read_method = read_method.empty() || read_method == row.method ? row.method : "mixed";
    }
  }
  if (read > 0) cached_fraction = cached / read;
  // The listing's figure is a mean of up to that many files.
  if (files >= run_threshold::kLeastFilesForSize && bytes > 0) sample_bytes = bytes / files;
}

double RunEvidence::parameter(const char* probe, const char* name) const {
  const record::ProbeRecord* found = record->find_probe(probe);
  return found != nullptr ? record::number_of(found->parameters, name) : NAN;
}

double RunEvidence::samples() const {
  return std::fmax(parameter(workload::kDataProbe, "samples"), parameter(workload::kDataProbe, "files"));
}

base::SamplesPerSecond RunEvidence::job_rate(double step_seconds) const {
  const double rate = static_cast<double>(ranks.size()) * batch_size / step_seconds;
  return std::isfinite(rate) ? rate : NAN;
}

std::string RunEvidence::why_skipped(const char* probe) const {
  const record::ProbeRecord* found = record->find_probe(probe);
  return found != nullptr && found->status == record::probe_status::kSkipped ? found->reason : "";
}

bool RunEvidence::fetch_is_cpu_bound(std::size_t rank) const {
  const data::FetchRow& alone = fetch.at(rank);
  return alone.cpu_seconds + alone.cpu_wait_seconds >
             attribution::threshold::kCpuSaturated * alone.read_seconds ||
         alone.cpu_seconds / alone.seconds >= attribution::threshold::kCpuSaturated * capacities.at(rank);
}

}  // namespace stallmap::run
