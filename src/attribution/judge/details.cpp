#include <algorithm>

#include "attribution/judge/conclusions.hpp"
#include "attribution/judge/limits.hpp"
#include "attribution/rows.hpp"

namespace stallmap::attribution {
namespace {

void add_job_rank(const JobRank& rank, const record::StepCosts& mean, NodeShareRow& sum) {
  using record::Resource;
  record::ByResource<double> delays;
  for (const JobStep& step : rank.steps) {
    const record::ByResource<double> own = step.delays();
    for (const Resource cause : record::kCauses)
      delays[cause] += own[cause] / static_cast<double>(rank.steps.size());
  }
  const double compute = mean.compute_seconds + rank.mean.uneven;
  const double waits = delays[Resource::storage] + delays[Resource::cpu] + delays[Resource::loader] +
                       delays[Resource::checkpoint] + delays[Resource::host];
  sum.compute += compute;
  sum.storage += delays[Resource::storage];
  sum.cpu += delays[Resource::cpu];
  sum.loader += delays[Resource::loader];
  sum.checkpoint += delays[Resource::checkpoint];
  sum.process += delays[Resource::host];
  sum.reduce += mean.reduce_wait_seconds;
  sum.other += std::max(mean.step_seconds - compute - waits - mean.reduce_wait_seconds, 0.0);
}

std::vector<NodeShareRow> node_shares(const Evidence& evidence) {
  const Timeline& timeline = evidence.timeline;
  using Row = NodeShareRow;
  std::map<std::string, Row> seconds;
  for (std::size_t rank = 0; rank < timeline.ranks.size(); ++rank) {
    const record::StepCosts& mean = timeline.means[rank];
    if (timeline.job) {
      add_job_rank(timeline.job->ranks[rank], mean, seconds[timeline.ranks[rank].host]);
      continue;
    }
    DataWait wait = data_wait_of(timeline, rank);
    // A ladder's loader does nothing but read and prepare.
    if (evidence.ladder) wait.cpu = mean.data_wait_seconds - wait.storage;
    Row& sum = seconds[timeline.ranks[rank].host];
    sum.compute += mean.compute_seconds;
    sum.storage += wait.storage + timeline.checkpoints.per_step;
    sum.cpu += wait.cpu;
    sum.copy += mean.copy_wait_seconds;
    sum.reduce += mean.reduce_wait_seconds;
    sum.other += other_seconds(mean) + (mean.data_wait_seconds - wait.storage - wait.cpu);
  }
  std::vector<Row> rows;
  for (auto& [host, row] : seconds) {
    const std::array parts{&row.compute, &row.storage,    &row.cpu,     &row.copy,  &row.reduce,
                           &row.other,   &row.checkpoint, &row.process, &row.loader};
    double whole = 0;
    for (const double* part : parts) whole += *part;
    for (double* part : parts) *part /= whole;
    row.host = host;
    rows.push_back(row);
  }
  return rows;
}

}  // namespace

void add_details(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis) {
  diagnosis.details["node_shares"] = record::to_table(node_shares(evidence));
  std::vector<ScenarioRow> curves;
  for (const record::Resource resource : record::kResources) {
    for (const double factor : {1.0, 1.25, 1.5, 2.0, 3.0, 4.0}) {
      const record::WhatIf row = what_if(evidence, model, resource, factor);
      curves.push_back({.resource = name_of(resource),
                        .factor = factor,
                        .samples_per_s = row.samples_per_s,
                        .low = row.low,
                        .high = row.high,
                        .next_limiter = name_of(row.next_limiter)});
    }
  }
  diagnosis.details["what_if_curves"] = record::to_table(curves);
}

}  // namespace stallmap::attribution
