#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "record/inventory_rows.hpp"
#include "record/step_rows.hpp"
#include "watch/step_log.hpp"

namespace stallmap::testing {

/// The parts that the wrappers of a made-up job would write. Its ranks meet once, at the end of a step.
struct WatchedJob {
  std::int64_t nodes = 4;
  std::int64_t ranks_per_node = 1;
  std::int64_t steps = 60;
  double transfer = 0.002;
  std::map<std::int64_t, double> cpu_quotas{};  ///< by node, for those that have one
  watch::TrainerRow trainer{
      .device = "cuda", .loader = "map", .prefetch_factor = 2, .gradient_bytes = 1000, .buckets = 1};
  /// Changes a step of 100 ms of compute. Its length and its wait for the others are then worked out.
  std::function<void(std::int64_t rank, std::int64_t step, watch::Costs&)> change = [](auto, auto, auto&) {};

  [[nodiscard]] std::vector<watch::StepLog> logs() const {
    const std::int64_t ranks = nodes * ranks_per_node;
    std::vector<watch::StepLog> all;
    for (std::int64_t rank = 0; rank < ranks; ++rank) all.emplace_back(rank, ranks);
    for (std::int64_t step = 0; step < steps; ++step) {
      std::vector<watch::Costs> costs(all.size(),
                                      {.compute_seconds = 0.1, .samples = 10, .batches = 1, .elements = 1000});
      double latest = 0;
      for (std::size_t rank = 0; rank < all.size(); ++rank) {
        watch::Costs& own = costs[rank];
        change(record::whole(rank), step, own);
        own.step_seconds = own.compute_seconds + own.data_wait_seconds + own.host_seconds + own.gc_seconds +
                           own.checkpoint_seconds + own.evaluation_seconds + own.compile_seconds +
                           own.unseen_seconds + own.copy_wait_seconds + own.cpu_wait_seconds;
        latest = std::max(latest, own.step_seconds);
      }
      for (std::size_t rank = 0; rank < all.size(); ++rank) {
        costs[rank].reduce_wait_seconds = latest + transfer - costs[rank].step_seconds;
        costs[rank].step_seconds = latest + transfer;
        all[rank].add(step, costs[rank]);
      }
    }
    return all;
  }

  [[nodiscard]] record::RunRecord part(const std::vector<watch::StepLog>& all, std::int64_t node) const {
    const std::string host = fmt::format("node{}", node);
    std::vector<record::RankRow> ranks;
    std::vector<watch::TrainerRow> trainers;
    record::RunRecord own{.command = "watch", .settings = {{"tasks", nodes}}};
    auto& tables = own.probe(record::kStepsProbe).tables;
    tables = {{"steps", record::to_table(std::vector<watch::StepRow>{})},
              {"history", record::to_table(std::vector<watch::WindowRow>{})}};
    for (std::int64_t rank = node * ranks_per_node; rank < (node + 1) * ranks_per_node; ++rank) {
      ranks.push_back({.rank = rank, .host = host, .cpu_list = fmt::format("0-{}", 8 * ranks_per_node - 1)});
      if (cpu_quotas.contains(node)) ranks.back().cpu_quota = cpu_quotas.at(node);
      watch::TrainerRow& row = trainers.emplace_back(trainer);
      row.rank = rank;
      row.host = host;
      row.world_size = nodes * ranks_per_node;
      row.steps = steps;
      row.started = std::fmax(trainer.started, 1);
      row.last_step_at = row.started + 100;
      tables["steps"].append(record::to_table(all[static_cast<std::size_t>(rank)].latest()));
      tables["history"].append(record::to_table(all[static_cast<std::size_t>(rank)].windows()));
    }
    own.nodes = record::to_table(std::vector{record::NodeRow{.host = host, .cpus = 32 * ranks_per_node}});
    own.ranks = record::to_table(ranks);
    own.probe(watch::kJobProbe).tables = {
        {"trainers", record::to_table(trainers)},
        {"wrappers", record::to_table(std::vector{watch::WrapperRow{.host = host, .task = node, .ended = 1}})}};
    return own;
  }

  [[nodiscard]] std::vector<record::RunRecord> parts() const {
    const std::vector<watch::StepLog> all = logs();
    std::vector<record::RunRecord> each;
    for (std::int64_t node = 0; node < nodes; ++node) each.push_back(part(all, node));
    return each;
  }
};

}  // namespace stallmap::testing
