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

  static constexpr const char* kDescription = "A pipeline's stages";
  static std::vector<record::Field<StageRow>> fields() {
    return {{"stage", "", "From 0", &StageRow::stage},
            {"ranks", "", "With commas, or as FIRST-LAST:STRIDE", &StageRow::ranks},
            {"compute_seconds", "s", "Of its typical rank, in a mean step", &StageRow::compute_seconds}};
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
    return {{"stages", "count", "Of the pipeline", &Row::stages},
            {"tensor_ranks", "count", "That work on the same batch in each stage", &Row::tensor_ranks},
            {"samples", "count", "Of a step, in each copy of the model", &Row::samples},
            {"bubble_share", "fraction", "Of a step, lost to filling and draining the pipeline",
             &Row::bubble_share},
            {"stage_share", "fraction", "Lost to stages of unequal length", &Row::stage_share},
            {"batch_share", "fraction", "Lost to batches of unequal work", &Row::batch_share},
            {"slowdown", "ratio",
             "The step, over one with its compute spread evenly over all ranks and no transfer slower than its "
             "like",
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

  static constexpr const char* kDescription = "Where the steps of each node's ranks spent their time";
  static std::vector<record::Field<NodeShareRow>> fields() {
    using Row = NodeShareRow;
    return {
        {"host", "", "Host name", &Row::host},
        {"compute", "fraction", "The GPU's work", &Row::compute},
        {"storage", "fraction", "Waiting for its own reads, and for the checkpoints of run", &Row::storage},
        {"cpu", "fraction", "Waiting for its own prep", &Row::cpu},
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
    return {{"resource", "", "storage, cpu, network, gpu, nodes, cache, workers, repair, exclude or combined",
             &ScenarioRow::resource},
            {"factor", "ratio",
             "How much faster or larger; for the cache, the share of the data; for workers, their number",
             &ScenarioRow::factor},
            {"samples_per_s", "samples/s", "The predicted rate", &ScenarioRow::samples_per_s},
            {"low", "samples/s", "Lower end of its range", &ScenarioRow::low},
            {"high", "samples/s", "Upper end of its range", &ScenarioRow::high},
            {"next_limiter", "", "What would limit the job then", &ScenarioRow::next_limiter},
            {"extrapolated", "", "1 if it is for a number of nodes that was not measured",
             &ScenarioRow::extrapolated},
            {"hosts", "", "Those that are repaired or excluded, as a Slurm host list", &ScenarioRow::hosts}};
  }
};

struct LeastRow : record::ByName {
  std::string resource;
  double factor = NAN;
  double samples_per_s = NAN;

  static constexpr const char* kDescription = "The least of each resource that removes its stall";
  static std::vector<record::Field<LeastRow>> fields() {
    return {{"resource", "", "storage, cpu, network, gpu, ideal_cache or page_cache", &LeastRow::resource},
            {"factor", "ratio", "How much faster; for a cache, the share of the data", &LeastRow::factor},
            {"samples_per_s", "samples/s", "The job's rate with only that changed", &LeastRow::samples_per_s}};
  }
};

}  // namespace stallmap::attribution
