#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/statistics.hpp"
#include "io/data/rows.hpp"
#include "record/diagnosis.hpp"
#include "record/inventory_rows.hpp"
#include "record/step_rows.hpp"
#include "run/judge/checkpoints.hpp"
#include "run/rows.hpp"
#include "stages/rows.hpp"

namespace stallmap::run {

/// A probe that ran steps.
struct Rung {
  std::vector<record::StepSummaryRow> ranks;
  std::int64_t steps = 0;
  bool warmed_up = false;
  double step_seconds = 0;  ///< the slowest rank's mean
};

/// The record of a `run`, as rows. A list by rank has a row for every rank, or none if its probe did not pass.
struct RunEvidence {
  /// Throws if the record's tables contradict each other.
  explicit RunEvidence(const record::RunRecord& run);

  const record::RunRecord* record;
  std::vector<record::NodeRow> nodes;
  std::vector<record::RankRow> ranks;
  double batch_size;
  bool emulated;
  double workers;  ///< NaN without --workers
  std::vector<data::FetchRow> fetch;
  std::vector<stages::PrepRow> prep;
  std::optional<Rung> gpu;
  std::optional<Rung> network;
  std::optional<Rung> gpu_network;
  std::optional<Rung> gpu_network_prep;
  std::optional<Rung> pipeline;
  std::vector<data::FetchRow> pipeline_reads;
  // The trials.
  std::vector<LinkRow> links;
  std::optional<Rung> fetch_network;
  std::vector<data::FetchRow> reads_beside_network;
  std::optional<Rung> overlapped;
  std::optional<Rung> deeper_prefetch;
  std::vector<data::FetchRow> more_readers;
  std::vector<data::FetchRow> cached_reads;
  std::vector<stages::PrepRow> more_prep_threads;
  std::vector<stages::PrepRow> one_prep_thread;
  /// The mean size of the files that were read.
  double sample_bytes;
  /// The CPUs that each rank really gets: its allowance, or less where prep was seen to get less.
  std::vector<double> capacities;
  /// Over the reads alone and those of the pipeline.
  std::string read_method;
  double cached_fraction = NAN;

  CheckpointEvidence checkpoints;

  /// The pipeline's mean step, with its part of a checkpoint's pause.
  [[nodiscard]] double whole_step() const { return pipeline.value().step_seconds + checkpoints.per_step; }
  /// Those in the listed files.
  [[nodiscard]] double samples() const;
  /// NaN if the probe or the parameter is absent.
  [[nodiscard]] double parameter(const char* probe, const char* name) const;
  [[nodiscard]] base::SamplesPerSecond job_rate(double step_seconds) const;

  /// Why a trial that was called for did not run; empty if it ran or was not needed.
  [[nodiscard]] std::string why_skipped(const char* probe) const;
  /// Whether a rank's reads alone used all its CPU, so that F says nothing of the storage but "at least".
  [[nodiscard]] bool fetch_is_cpu_bound(std::size_t rank) const;
};

}  // namespace stallmap::run
