#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "record/inventory_rows.hpp"
#include "record/record.hpp"
#include "record/step_rows.hpp"

namespace stallmap::test {

/// The record of a command that stores steps and no ladder, with one rank on each of the nodes n0, n1, ... It
/// comes from playing the job on one clock, and shares no code with attribution.
struct SyntheticSteps {
  static constexpr double kBatch = 10;

  /// In seconds for a step.
  struct Rank {
    double fetch = 0.001;
    double prep = 0.002;
    double compute = 0.010;
    double pause = 0;  ///< the training process's own, which no column records
  };

  std::vector<Rank> ranks = std::vector<Rank>(4);
  double reduce = 0.0001;
  std::int64_t steps = 200;
  bool records_loader = true;
  /// What a different rank's compute takes longer in each step.
  double uneven = 0;

  void set_all(double Rank::*cost, double seconds) {
    for (Rank& rank : ranks) rank.*cost = seconds;
  }

  /// The second half's mean, in seconds.
  [[nodiscard]] double step_seconds() const {
    double total = 0;
    for (const record::StepRow& row : play()) {
      if (row.rank == 0 && row.step >= steps / 2) total += row.step_seconds;
    }
    const auto counted = steps - steps / 2;
    return total / static_cast<double>(counted);
  }

  [[nodiscard]] record::RunRecord record() const {
    record::RunRecord run;
    run.command = "recorder";
    run.status = record::run_status::kComplete;
    run.settings = {{"batch_size", kBatch}, {"read_threads", 1.0}, {"prep_threads", 1.0}, {"overlap", 0.0}};
    std::vector<record::NodeRow> nodes(ranks.size());
    std::vector<record::RankRow> rows(ranks.size());
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      nodes[rank].host = rows[rank].host = fmt::format("n{}", rank);
      rows[rank].rank = record::whole(rank);
    }
    run.nodes = record::to_table(nodes);
    run.ranks = record::to_table(rows);

    record::ProbeRecord& probe = run.probe(record::kStepsProbe);
    probe.parameters = {{"ring_batches", 3.0}, {"read_ahead_files", 2 * kBatch}};
    probe.tables["steps"] = record::to_table(play());
    if (!records_loader) {
      std::erase_if(probe.tables["steps"].columns, [](const record::Column& column) {
        return column.name.starts_with("fetch") || column.name.starts_with("prep") ||
               column.name == "starved_seconds";
      });
    }
    return run;
  }

 private:
  [[nodiscard]] record::StepRow begin_step(std::size_t rank, std::int64_t step, double now) const {
    const Rank& own = ranks[rank];
    record::StepRow row;
    row.rank = record::whole(rank);
    row.step = step;
    row.data_wait_seconds = std::max(static_cast<double>(step) * std::max(own.fetch, own.prep) - now, 0.0);
    row.compute_seconds = own.compute + (step % std::ssize(ranks) == row.rank ? uneven : 0);
    row.batch_bytes = 1000 * kBatch;
    row.fetch_seconds = own.fetch;
    row.prep_seconds = row.prep_cpu_seconds = own.prep;
    row.starved_seconds = row.data_wait_seconds > 0 ? std::max(own.fetch - own.prep, 0.0) : 0;
    return row;
  }

  [[nodiscard]] std::vector<record::StepRow> play() const {
    std::vector<record::StepRow> played;
    double began = 0;
    for (std::int64_t step = 0; step < steps; ++step) {
      std::vector<record::StepRow> rows;
      std::vector<double> own;
      for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        rows.push_back(begin_step(rank, step, began));
        own.push_back(rows[rank].data_wait_seconds + ranks[rank].pause + rows[rank].compute_seconds);
      }
      const double whole = std::ranges::max(own) + reduce;
      for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        rows[rank].step_seconds = whole;
        rows[rank].reduce_wait_seconds = whole - own[rank];
      }
      played.insert(played.end(), rows.begin(), rows.end());
      began += whole;
    }
    return played;
  }
};

}  // namespace stallmap::test
