#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "attribution/rows.hpp"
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
  struct Collective {
    std::string name;
    std::vector<std::size_t> ranks;
    double compute_share = 0;  ///< of each rank's compute, what comes just before it
    double transfer = 0.0001;
  };

  std::vector<Rank> ranks = std::vector<Rank>(4);
  /// With none, the record has no groups, and all ranks end each step with an all-reduce.
  std::vector<Collective> collectives;
  double reduce = 0.0001;
  std::int64_t steps = 200;
  bool records_loader = true;
  /// What a different rank's compute takes longer in each step.
  double uneven = 0;

  /// Tensor-parallel pairs inside data-parallel ones. Rank 3 shares no group with rank 0, nor 2 with 1.
  static SyntheticSteps two_levels() {
    SyntheticSteps job;
    job.collectives = {
        {"tensor", {0, 1}, 0.8}, {"tensor", {2, 3}, 0.8}, {"data", {0, 2}, 0.2}, {"data", {1, 3}, 0.2}};
    return job;
  }

  void set_all(double Rank::*cost, double seconds) {
    for (Rank& rank : ranks) rank.*cost = seconds;
  }

  /// The second half's mean, in seconds.
  [[nodiscard]] double step_seconds() const {
    double total = 0;
    for (const record::StepRow& row : play().steps) {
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

    const Played played = play();
    record::ProbeRecord& probe = run.probe(record::kStepsProbe);
    probe.parameters = {{"ring_batches", 3.0}, {"read_ahead_files", 2 * kBatch}};
    probe.tables["steps"] = record::to_table(played.steps);
    if (!records_loader) {
      std::erase_if(probe.tables["steps"].columns, [](const record::Column& column) {
        return column.name.starts_with("fetch") || column.name.starts_with("prep") ||
               column.name == "starved_seconds";
      });
    }
    if (collectives.empty()) return run;
    std::vector<attribution::GroupRow> groups;
    std::vector<attribution::CollectiveRow> list;
    for (const Collective& collective : collectives) {
      for (const std::size_t rank : collective.ranks)
        groups.push_back({.group = std::ssize(list), .rank = record::whole(rank)});
      list.push_back({.name = collective.name, .group = std::ssize(list)});
    }
    probe.tables["groups"] = record::to_table(groups);
    probe.tables["collectives"] = record::to_table(list);
    probe.tables["waits"] = record::to_table(played.waits);
    return run;
  }

 private:
  struct Played {
    std::vector<record::StepRow> steps;
    std::vector<attribution::WaitRow> waits;
  };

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

  [[nodiscard]] Played play() const {
    std::vector<Collective> order = collectives;
    if (order.empty()) {
      order.push_back({"all", {}, 1, reduce});
      for (std::size_t rank = 0; rank < ranks.size(); ++rank) order[0].ranks.push_back(rank);
    }
    Played played;
    std::vector<double> now(ranks.size());
    for (std::int64_t step = 0; step < steps; ++step) {
      const std::vector<double> began = now;
      std::vector<record::StepRow> rows;
      for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        rows.push_back(begin_step(rank, step, now[rank]));
        now[rank] += rows[rank].data_wait_seconds + ranks[rank].pause;
      }
      for (std::size_t at = 0; at < order.size(); ++at) {
        double end = 0;
        for (const std::size_t rank : order[at].ranks) {
          now[rank] += order[at].compute_share * rows[rank].compute_seconds;
          end = std::max(end, now[rank] + order[at].transfer);
        }
        for (const std::size_t rank : order[at].ranks) {
          played.waits.push_back({.collective = record::whole(at),
                                  .rank = record::whole(rank),
                                  .step = step,
                                  .compute_seconds = order[at].compute_share * rows[rank].compute_seconds,
                                  .wait_seconds = end - now[rank]});
          rows[rank].reduce_wait_seconds += end - now[rank];
          now[rank] = end;
        }
      }
      for (std::size_t rank = 0; rank < ranks.size(); ++rank) rows[rank].step_seconds = now[rank] - began[rank];
      played.steps.insert(played.steps.end(), rows.begin(), rows.end());
    }
    return played;
  }
};

}  // namespace stallmap::test
