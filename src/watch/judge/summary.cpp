#include "watch/judge/summary.hpp"

#include <algorithm>
#include <numeric>

namespace stallmap::watch {

void add_workload_settings(const std::vector<TrainerRow>& trainers, const std::vector<WindowRow>& windows,
                           record::Attributes& settings) {
  if (trainers.empty()) return;
  const TrainerRow& first = trainers.front();
  settings["device"] = first.device.empty() ? "cpu" : first.device;
  settings["torch"] = first.torch;
  if (!first.data.empty()) settings["data"] = first.data;
  if (first.gradient_bytes > 0) settings["gradient_bytes"] = first.gradient_bytes;
  settings["overlap"] = record::whole(first.buckets > 1);
  if (first.loader == "map" || first.loader == "iterable") {
    settings["num_workers"] = first.num_workers;
    settings["prefetch_factor"] = first.prefetch_factor;
    settings["persistent_workers"] = first.persistent_workers;
    settings["pin_memory"] = first.pin_memory;
    settings["loader_batch_size"] = first.batch_size;
  }
  Costs sum;
  double steps = 0;
  for (const WindowRow& window : windows) {
    if (window.first_step < kWarmUpSteps) continue;
    sum.add(window, static_cast<double>(window.steps));
    steps += static_cast<double>(window.steps);
  }
  if (!(sum.samples > 0)) return;
  settings["batch_size"] = sum.samples / steps;
  settings["step_seconds"] = sum.compute_seconds / steps;
  if (!(sum.batches > 0)) return;
  // A mapped file's bytes pass through no read, and a read ahead fetches more than is used.
  const double bytes = sum.batch_bytes > 0 ? sum.batch_bytes : sum.storage_bytes;
  if (bytes > 0) settings["sample_bytes"] = bytes / sum.samples;
  if (sum.tensor_bytes > 0) settings["tensor_bytes"] = sum.tensor_bytes / sum.samples;
  if (sum.prep_cpu_seconds > 0) settings["sample_cpu_seconds"] = sum.prep_cpu_seconds / sum.samples;
}

std::vector<int> missing_ranks(const record::RunRecord& record) {
  std::vector<int> ranks(record.ranks.rows());
  std::iota(ranks.begin(), ranks.end(), 0);
  for (const TrainerRow& trainer : record::stored_rows<TrainerRow>(record, kJobProbe, "trainers")) {
    if (trainer.rank >= 0 && trainer.rank < std::ssize(ranks))
      ranks[static_cast<std::size_t>(trainer.rank)] = -1;
  }
  std::erase(ranks, -1);
  return ranks;
}

std::vector<ApartRow> time_apart(const History& history) {
  const auto in_warm_up = [&](double Costs::*cost) {
    double most = 0;
    for (const auto& entry : history.warm_up)
      most = std::max(most, entry.second.*cost * static_cast<double>(entry.second.steps));
    return most;
  };
  const double first = in_warm_up(&Costs::step_seconds);
  const double later = history.total(&Costs::step_seconds);
  const double compiling = history.total(&Costs::compile_seconds);
  const double evaluating = history.total(&Costs::evaluation_seconds);
  const double saving = history.total(&Costs::checkpoint_seconds);
  std::vector<ApartRow> rows{
      {.part = "training", .seconds = later - compiling - evaluating - saving},
      {.part = "warm_up", .seconds = first - in_warm_up(&Costs::compile_seconds)},
      {.part = "compilation", .seconds = compiling + in_warm_up(&Costs::compile_seconds)},
      {.part = "evaluation", .seconds = evaluating},
      {.part = "checkpoint", .seconds = saving}};
  for (ApartRow& row : rows) {
    row.seconds = std::max(row.seconds, 0.0);
    row.share = row.seconds / (first + later);
  }
  return rows;
}

}  // namespace stallmap::watch
