#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::attribution {

struct StageRow : record::ByName {
  std::int64_t stage = 0;
  std::string ranks{};
  double compute_seconds = NAN;

  static constexpr const char* kDescription = "The stages of a pipeline-parallel job";
  static std::vector<record::Field<StageRow>> fields() {
    return {{"stage", "", "The stage's number, from 0", &StageRow::stage},
            {"ranks", "", "Its ranks, with commas or as FIRST-LAST:STRIDE", &StageRow::ranks},
            {"compute_seconds", "s", "Compute time of its typical rank in a mean step",
             &StageRow::compute_seconds}};
  }
};

struct ParallelismRow : record::ByName {
  std::int64_t stages = 1;
  std::int64_t tensor_ranks = 1;
  double samples = NAN;
  double bubble_share = NAN;
  double stage_share = NAN;
  double batch_share = NAN;
  double slowdown = NAN;

  static constexpr const char* kDescription = "What a job's division into stages and groups costs it";
  static std::vector<record::Field<ParallelismRow>> fields() {
    using Row = ParallelismRow;
    return {{"stages", "count", "Stages of the pipeline", &Row::stages},
            {"tensor_ranks", "count", "Ranks that work on the same batch in each stage", &Row::tensor_ranks},
            {"samples", "count", "Samples in a step, for each copy of the model", &Row::samples},
            {"bubble_share", "fraction", "Share of a step lost to filling and draining the pipeline",
             &Row::bubble_share},
            {"stage_share", "fraction", "Share of a step lost to stages of unequal length", &Row::stage_share},
            {"batch_share", "fraction", "Share of a step lost to batches of unequal work", &Row::batch_share},
            {"slowdown", "ratio",
             "The step time, divided by what it would be with even compute on all ranks and no slow transfer",
             &Row::slowdown}};
  }
};

struct NodeShareRow : record::ByName {
  std::string host;
  double compute = 0;
  double storage = 0;
  double cpu = 0;
  double copy = 0;
  double reduce = 0;
  double other = 0;
  double checkpoint = 0;
  double process = 0;
  double loader = 0;

  static constexpr const char* kDescription = "The share of a step that each node's ranks spent on each thing";
  static std::vector<record::Field<NodeShareRow>> fields() {
    using Row = NodeShareRow;
    return {
        {"host", "", "Host name", &Row::host},
        {"compute", "fraction", "The GPU's work", &Row::compute},
        {"storage", "fraction", "Waiting for the node's own reads, and in run also for checkpoints",
         &Row::storage},
        {"cpu", "fraction", "Waiting for the node's own preprocessing", &Row::cpu},
        {"copy", "fraction", "Waiting for the copy to the GPU", &Row::copy},
        {"reduce", "fraction", "In the all-reduce, which includes waiting for other ranks", &Row::reduce},
        {"other", "fraction", "The rest of the step", &Row::other},
        {"checkpoint", "fraction", "In a real job's checkpoints", &Row::checkpoint},
        {"process", "fraction", "Waiting for a real job's training process", &Row::process},
        {"loader", "fraction", "Waiting for a real job's loader, for a cause that was not seen", &Row::loader}};
  }
};

struct ScenarioRow : record::ByName {
  std::string resource;
  double factor = NAN;
  double samples_per_s = NAN;
  double low = NAN;
  double high = NAN;
  std::string next_limiter;
  std::int64_t extrapolated = 0;
  std::string hosts{};

  static constexpr const char* kDescription = "The job's rate on other hardware";
  static std::vector<record::Field<ScenarioRow>> fields() {
    return {
        {"resource", "",
         "What was changed: storage, cpu, network, gpu, nodes, cache, workers, repair, exclude or combined",
         &ScenarioRow::resource},
        {"factor", "ratio",
         "How much faster or larger; for the cache, the share of the data; for workers, their number",
         &ScenarioRow::factor},
        {"samples_per_s", "samples/s", "The predicted rate", &ScenarioRow::samples_per_s},
        {"low", "samples/s", "Lower end of the prediction's range", &ScenarioRow::low},
        {"high", "samples/s", "Upper end of the prediction's range", &ScenarioRow::high},
        {"next_limiter", "", "What would limit the job then", &ScenarioRow::next_limiter},
        {"extrapolated", "", "1 if it is for a number of nodes that was not measured",
         &ScenarioRow::extrapolated},
        {"hosts", "", "The hosts that are repaired or excluded, as a Slurm host list", &ScenarioRow::hosts}};
  }
};

struct LeastRow : record::ByName {
  std::string resource;
  double factor = NAN;
  double samples_per_s = NAN;

  static constexpr const char* kDescription = "The least of each resource that removes its stall";
  static std::vector<record::Field<LeastRow>> fields() {
    return {{"resource", "",
             "storage, cpu, network, gpu, ideal_cache or page_cache; and checkpoint, host, imbalance or loader "
             "if it stalls a real job",
             &LeastRow::resource},
            {"factor", "ratio",
             "How many times as fast it must be; for a cache, the share of the data that it must hold",
             &LeastRow::factor},
            {"samples_per_s", "samples/s", "The job's rate with only that changed", &LeastRow::samples_per_s}};
  }
};

}  // namespace stallmap::attribution
