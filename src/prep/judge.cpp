#include "prep/judge.hpp"

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "prep/rows.hpp"
#include "prep/thresholds.hpp"
#include "record/outliers.hpp"
#include "record/record.hpp"
#include "stages/rows.hpp"
#include "workload/judge.hpp"

namespace stallmap::prep {
namespace {

using record::Measure;

double cpu_per_sample(const stages::PrepRow& row) {
  return row.cpu_seconds / static_cast<double>(row.samples);
}

void add_lead(const record::RunRecord& record, const PrepNeedRow& need, const PrepSweepRow& last, double demand,
              record::Diagnosis& diagnosis) {
  const std::string cores =
      fmt::format("Each GPU needs {:.{}f} cores for it, and has {}.", need.cores_per_gpu,
                  need.cores_per_gpu < 1 ? 2 : 1, base::format_number(need.cores_available));
  const std::string stage = fmt::format("prep '{}'", record::text_of(record.settings, "prep"));
  if (need.threads > 0) {
    diagnosis.headline = fmt::format("The CPUs keep up with {}. {}", stage, cores);
    diagnosis.next_step = fmt::format("Give each rank's loader at least {}.",
                                      base::counted(need.threads, "thread or worker", "threads or workers"));
    diagnosis.detail = fmt::format("A GPU takes {} samples/s.", base::format_number(demand));
    return;
  }
  diagnosis.headline = fmt::format("The CPUs did not keep up: {} reached {} of a GPU's demand. {}", stage,
                                   base::format_ratio(last.share_of_demand), cores);
  diagnosis.next_step = need.cores_per_gpu > need.cores_available
                            ? fmt::format("Give each GPU at least {}, or make prep cheaper.",
                                          base::counted(std::ceil(need.cores_per_gpu), "core"))
                            : "There are enough cores, so try more threads with --prep-threads, and see what "
                              "else runs on the node.";
  diagnosis.detail =
      fmt::format("A GPU takes {} samples/s. The last try had {} on each rank{}.", base::format_number(demand),
                  base::counted(last.threads, "thread"),
                  need.extrapolated == 1 ? ", so the cores that are needed are extrapolated" : "");
}

/// By CPU time, so that a busy node is not called a slow one. A host must be slow both with the fewest threads
/// and with the most.
void add_slow_hosts(const std::vector<record::RankRow>& ranks, const std::vector<stages::PrepRow>& fewest,
                    const std::vector<stages::PrepRow>& most, std::vector<record::Finding>& findings) {
  constexpr double kLine = 1 / threshold::kSlowHost;
  const std::vector<double> costs = base::each(most, cpu_per_sample);
  const auto loaded = record::like_hosts(Measure::cost, ranks, costs);
  const auto alone = record::like_hosts(Measure::cost, ranks, base::each(fewest, cpu_per_sample));
  std::vector<std::string> slow = loaded.below(kLine);
  std::erase_if(slow, [&](const std::string& host) { return !alone.of(host).below(kLine); });
  if (slow.empty()) return;
  double least = 1;
  for (const std::string& host : slow) least = std::min(least, loaded.of(host).ratio);
  findings.push_back({.kind = "slow_cpu",
                      .severity = record::Severity::warn,
                      .text = fmt::format("A sample takes up to {:.2f} times the median node's CPU time on {}.",
                                          1 / least, base::host_list(slow)),
                      .hosts = slow,
                      .part = record::Part::cpu,
                      .scope = record::Scope::host,
                      .ranks = record::slow_ranks(Measure::cost, ranks, costs, slow, kLine),
                      .figures = {{"of_typical_ratio", least}}});
}

}  // namespace

record::Diagnosis diagnose_prep(const record::RunRecord& record) {
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  const double demand =
      record::number_of(record.settings, "batch_size") / record::number_of(record.settings, "step_seconds");
  std::map<std::int64_t, std::vector<stages::PrepRow>> by_threads;
  for (const stages::PrepRow& row : record::stored_rows<stages::PrepRow>(record, kPrepSweepProbe, "ranks"))
    by_threads[row.threads].push_back(row);

  record::Diagnosis diagnosis;
  diagnosis.thresholds = threshold::all();
  std::vector<PrepSweepRow> sweep;
  std::vector<PrepNeedRow> needs;
  double cpus_used = 0;
  for (const auto& [threads, rows] : by_threads) {
    const double slowest = 1 / base::maximum(base::each(rows, [](const stages::PrepRow& row) {
                             return row.seconds / static_cast<double>(row.samples);
                           }));
    const double rate = slowest * static_cast<double>(rows.size());
    sweep.push_back(
        {.threads = threads,
         .samples_per_s = rate,
         .cpu_seconds_per_sample = base::low_median(base::each(rows, cpu_per_sample)),
         .efficiency = sweep.empty() ? 1 : rate / static_cast<double>(threads) / sweep.front().samples_per_s,
         .share_of_demand = slowest / demand});
    cpus_used = base::low_median(
        base::each(rows, [](const stages::PrepRow& row) { return row.cpu_seconds / row.seconds; }));
    double& best = diagnosis.alone[record::Resource::cpu].samples_per_s;
    best = std::fmax(best, rate);
  }
  if (!sweep.empty()) {
    diagnosis.alone[record::Resource::gpu].samples_per_s = demand * static_cast<double>(ranks.size());
    const auto enough = std::find_if(sweep.begin(), sweep.end(),
                                     [](const PrepSweepRow& row) { return row.share_of_demand >= 1; });
    const double cores = demand * sweep.back().cpu_seconds_per_sample;
    const double available = base::low_median(base::each(ranks, &record::RankRow::cpu_allowance));
    needs.push_back({.cores_per_gpu = cores,
                     .threads = enough != sweep.end() ? enough->threads : -1,
                     .cores_available = available,
                     .extrapolated = enough == sweep.end() && cores > cpus_used ? 1 : 0});
    add_lead(record, needs[0], sweep.back(), demand, diagnosis);
    if (const auto threads = static_cast<double>(sweep.back().threads);
        cpus_used < threshold::kLeastCpuUse * std::min(threads, available)) {
      diagnosis.findings.push_back(
          {.kind = "prep_waits",
           .severity = record::Severity::warn,
           .text = fmt::format(
               "Prep used only {:.1f} CPUs on {}: it waits for something, or other work took the CPUs. "
               "It then needs more threads than cores.",
               cpus_used, base::counted(static_cast<std::size_t>(sweep.back().threads), "thread")),
           .part = record::Part::cpu,
           .scope = record::Scope::job,
           .figures = {{"used_cpus", cpus_used}, {"threads", threads}}});
    }
    add_slow_hosts(ranks, by_threads.begin()->second, by_threads.rbegin()->second, diagnosis.findings);
  }
  diagnosis.tables = {{"sweep", record::to_table(sweep)}, {"need", record::to_table(needs)}};
  diagnosis.single_rows = {"need"};
  workload::add_sample_findings(record, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::prep
