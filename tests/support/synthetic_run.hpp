#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "io/data/rows.hpp"
#include "record/inventory_rows.hpp"
#include "record/record.hpp"
#include "record/step_rows.hpp"
#include "stages/rows.hpp"

namespace stallmap::test {

/// What a batch costs one node, in seconds.
struct NodeCosts {
  double fetch = 0.001;
  double prep = 0.002;
  double compute = 0.010;
  double fetch_cpu = 0;
  double copy_wait = 0;
  double file_size = 1;  ///< relative to the mean; the costs are those of the mean
  double cpu_share = 1;  ///< of the CPUs that a node is meant to have
};

/// The record of a job without noise, one rank with one CPU on each of the nodes n0, n1, ... It is worked out
/// from the steady state, and shares no code with the replay.
struct SyntheticRun {
  static constexpr double kBatch = 10;
  static constexpr double kSampleBytes = 1000;

  std::vector<NodeCosts> nodes = std::vector<NodeCosts>(4);
  double reduce = 0.0001;  ///< none of it is hidden
  std::int64_t steps = 50;
  std::int64_t files = 1'000'000'000;
  double cached_fraction = 0;
  std::int64_t cores = 1;
  double cpus = 1;            ///< prep has one thread whatever this is
  double recorded_fetch = 1;  ///< the share of the reads' time that their own clocks see

  void set_all(double NodeCosts::*cost, double seconds) {
    for (NodeCosts& node : nodes) node.*cost = seconds;
  }

  [[nodiscard]] record::RunRecord record() const {
    record::RunRecord run;
    run.command = "run";
    run.status = record::run_status::kComplete;
    run.settings = {
        {"batch_size", kBatch},       {"sample_bytes", kSampleBytes},         {"device", "emulated"},
        {"overlap", std::int64_t{0}}, {"gpu_rate_is_input", std::int64_t{1}}, {"step_seconds", 0.01}};
    add_alone(run);
    passed(run, "data").parameters = {{"files", files}, {"complete", std::int64_t{1}}};
    for (int rung = 0; rung < 4; ++rung) add_rung(run, rung);
    std::vector<record::StepSummaryRow> network;
    for (std::int64_t rank = 0; rank < std::ssize(nodes); ++rank)
      network.push_back(summary_row({.step_seconds = reduce}, rank));
    passed(run, "network").tables["summary"] = record::to_table(network);
    return run;
  }

 private:
  static record::ProbeRecord& passed(record::RunRecord& run, const char* name) {
    run.probe(name).status = record::probe_status::kPassed;
    return run.probe(name);
  }

  [[nodiscard]] record::StepSummaryRow summary_row(const record::StepCosts& costs, std::int64_t rank) const {
    record::StepSummaryRow row;
    row.add(costs, 1);
    row.rank = rank;
    row.steps = steps;
    return row;
  }

  void add_alone(record::RunRecord& run) const {
    std::vector<record::NodeRow> hosts;
    std::vector<record::RankRow> ranks;
    std::vector<data::FetchRow> fetch;
    std::vector<stages::PrepRow> prep;
    for (const NodeCosts& node : nodes) {
      const std::int64_t rank = std::ssize(ranks);
      hosts.emplace_back().host = ranks.emplace_back().host = fmt::format("n{}", rank);
      hosts.back().ranks = ranks.back().cores = 1;
      hosts.back().cores = cores;
      hosts.back().memory_bytes = 1'000'000'000;
      ranks.back().rank = rank;
      ranks.back().cpu_allowance = cpus * node.cpu_share;
      const double seconds = 100 * recorded_fetch * std::max(node.fetch, node.fetch_cpu);
      fetch.push_back({.rank = rank,
                       .threads = 1,
                       .seconds = seconds,
                       .files = std::llround(1000 / node.file_size),
                       .file_bytes = 1'000'000,
                       .bytes = 1'000'000,
                       .cpu_seconds = 100 * node.fetch_cpu,
                       .method = "direct",
                       .cached_fraction = cached_fraction});
      prep.push_back({.rank = rank,
                      .threads = 1,
                      .seconds = 100 * node.prep,
                      .samples = 1000,
                      .bytes = 1'000'000,
                      .cpu_seconds = 100 * node.prep});
    }
    run.nodes = record::to_table(hosts);
    run.ranks = record::to_table(ranks);
    passed(run, "fetch").tables["ranks"] = record::to_table(fetch);
    passed(run, "prep").tables["ranks"] = record::to_table(prep);
  }

  void add_rung(record::RunRecord& run, int rung) const {
    const auto loading = [&](const NodeCosts& node) {
      return rung < 2 ? 0 : rung == 2 ? node.prep : std::max(node.prep + node.fetch_cpu, node.fetch);
    };
    const auto on_device = [&](const NodeCosts& node) {
      return node.compute + (rung >= 2 ? node.copy_wait : 0);
    };
    const double exposed = rung > 0 ? reduce : 0;
    double step = 0;
    for (const NodeCosts& node : nodes) step = std::max({step, on_device(node) + exposed, loading(node)});

    std::vector<record::StepSummaryRow> summary;
    std::vector<record::StepRow> rows;
    for (const NodeCosts& node : nodes) {
      record::StepCosts costs{.step_seconds = step, .compute_seconds = node.compute};
      costs.copy_wait_seconds = on_device(node) - node.compute;
      costs.data_wait_seconds = loading(node) == step ? step - on_device(node) - exposed : 0;
      costs.reduce_wait_seconds = step - costs.data_wait_seconds - on_device(node);
      costs.batch_bytes = kBatch * kSampleBytes;
      costs.prep_seconds = costs.prep_cpu_seconds = node.prep;
      costs.fetch_seconds = recorded_fetch * std::max(node.fetch, node.fetch_cpu);
      costs.fetch_cpu_seconds = node.fetch_cpu;
      costs.starved_seconds = loading(node) == step ? step - node.prep : 0;
      for (std::int64_t i = 0; i < steps; ++i) {
        rows.emplace_back().add(costs, 1);
        rows.back().rank = std::ssize(summary);
        rows.back().step = i;
      }
      summary.push_back(summary_row(costs, std::ssize(summary)));
    }
    record::ProbeRecord& probe = passed(
        run,
        std::vector{"gpu", "gpu_network", "gpu_network_prep", "pipeline"}.at(static_cast<std::size_t>(rung)));
    probe.parameters = {
        {"warmed_up", 1.0}, {"buckets", 1.0}, {"ring_batches", 3.0}, {"read_ahead_files", 2 * kBatch}};
    probe.tables = {{"summary", record::to_table(summary)}, {"steps", record::to_table(rows)}};
  }
};

}  // namespace stallmap::test
