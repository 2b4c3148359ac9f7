#include <algorithm>

#include "attribution/rows.hpp"
#include "run/judge/findings.hpp"
#include "run/judge/limits.hpp"
#include "run/rows.hpp"

namespace stallmap::run {
namespace {

std::vector<NodeShareRow> node_shares(const RunEvidence& evidence) {
  using Row = NodeShareRow;
  std::map<std::string, Row> seconds;
  for (std::size_t rank = 0; rank < evidence.ranks.size(); ++rank) {
    const record::StepCosts& mean = evidence.pipeline.value().ranks[rank];
    const double for_reads = std::min(mean.data_wait_seconds, evidence.starved_seconds(rank));
    Row& sum = seconds[evidence.ranks[rank].host];
    sum.compute += mean.compute_seconds;
    sum.storage += for_reads + evidence.checkpoints.per_step;
    sum.cpu += mean.data_wait_seconds - for_reads;
    sum.copy += mean.copy_wait_seconds;
    sum.reduce += mean.reduce_wait_seconds;
    sum.other += std::max(0.0, mean.step_seconds - mean.compute_seconds - mean.data_wait_seconds -
                                   mean.copy_wait_seconds - mean.reduce_wait_seconds);
  }
  std::vector<Row> rows;
  for (auto& [host, row] : seconds) {
    const double whole = row.compute + row.storage + row.cpu + row.copy + row.reduce + row.other;
    for (double* part : {&row.compute, &row.storage, &row.cpu, &row.copy, &row.reduce, &row.other})
      *part /= whole;
    row.host = host;
    rows.push_back(row);
  }
  return rows;
}

}  // namespace

void add_details(const RunEvidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis) {
  diagnosis.details["node_shares"] = record::to_table(node_shares(evidence));
  std::vector<attribution::ScenarioRow> curves;
  for (const record::Resource resource : record::kResources) {
    for (const double factor : {1.0, 1.25, 1.5, 2.0, 3.0, 4.0}) {
      const record::WhatIf row = what_if(evidence, model, resource, factor);
      curves.push_back(
          {name_of(resource), factor, row.samples_per_s, row.low, row.high, name_of(row.next_limiter)});
    }
  }
  diagnosis.details["what_if_curves"] = record::to_table(curves);
}

}  // namespace stallmap::run
