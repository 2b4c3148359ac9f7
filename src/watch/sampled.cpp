#include <algorithm>

#include "record/inventory_rows.hpp"
#include "record/step_rows.hpp"
#include "watch/join.hpp"
#include "watch/judge/summary.hpp"
#include "watch/watch.hpp"

namespace stallmap::watch {

record::RunRecord record_of(SampledJob job) {
  record::RunRecord record{.settings = {{"sampled", std::int64_t{1}}, {"workload", "a traced job"}}};
  std::vector<record::RankRow> ranks;
  for (std::int64_t rank = 0; rank < job.ranks; ++rank)
    ranks.push_back({.rank = rank, .local_rank = -1, .cores = -1, .cpu_allowance = NAN});
  std::map<std::string, std::int64_t> counts;
  for (TrainerRow& trainer : job.trainers) {
    ranks.at(static_cast<std::size_t>(trainer.rank)).host = trainer.host;
    ranks.at(static_cast<std::size_t>(trainer.rank)).gpu_name = job.gpu_name;
    trainer.steps = std::ssize(job.steps) / std::ssize(job.trainers);
    ++counts[trainer.host];
  }
  std::vector<record::NodeRow> nodes;
  nodes.reserve(counts.size());
  for (const auto& [host, count] : counts)
    nodes.push_back({.host = host,
                     .ranks = count,
                     .cpus = -1,
                     .cores = -1,
                     .job_cpus = -1,
                     .numa_nodes = -1,
                     .memory_bytes = -1});
  std::vector<WindowRow> windows;
  windows.reserve(job.steps.size());
  for (const StepRow& step : job.steps)
    windows.push_back({static_cast<const Costs&>(step), step.rank, 0, step.step, 1, 1});
  add_workload_settings(job.trainers, windows, record.settings);
  record.nodes = record::to_table(nodes);
  record.ranks = record::to_table(ranks);
  record.probe(record::kStepsProbe).tables = {{"steps", record::to_table(job.steps)},
                                              {"history", record::to_table(windows)}};
  if (std::ranges::none_of(job.steps, [](const StepRow& step) { return step.exchanges > 0; }))
    job.exchanges.clear();
  record.probe(kJobProbe).tables = {{"trainers", record::to_table(job.trainers)},
                                    {"process_groups", record::to_table(distinct(std::move(job.groups)))},
                                    {"collectives", record::to_table(job.calls)},
                                    {"exchanges", record::to_table(job.exchanges)}};
  for (record::ProbeRecord& probe : record.probes) probe.status = record::probe_status::kPassed;
  return record;
}

}  // namespace stallmap::watch
