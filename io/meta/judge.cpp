#include "io/meta/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "io/meta/rows.hpp"
#include "io/meta/thresholds.hpp"
#include "record/inventory_rows.hpp"
#include "record/outliers.hpp"
#include "record/record.hpp"

namespace stallmap::meta {
namespace {

using record::Measure;

MetaRateRow sum_up(const std::string& operation, const std::vector<MetaRow>& rows) {
  std::map<std::int64_t, std::pair<double, double>> repetitions;
  for (const MetaRow& row : rows) {
    if (row.operation != operation) continue;
    auto& [items, seconds] = repetitions[row.iteration];
    items += static_cast<double>(row.items);
    seconds = std::max(seconds, row.seconds);
  }
  std::vector<double> rates;
  rates.reserve(repetitions.size());
  for (const auto& entry : repetitions) rates.push_back(entry.second.first / entry.second.second);
  return {.operation = operation,
          .ops_per_s = base::mean(rates),
          .most_ops_per_s = base::maximum(rates),
          .least_ops_per_s = base::percentile(rates, 0),
          .deviation_ops_per_s = base::deviation(rates)};
}

void add_slow_nodes(const record::RunRecord& record, const std::vector<MetaRow>& rows,
                    std::vector<record::Finding>& findings) {
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  std::vector<double> seconds(ranks.size());
  for (const MetaRow& row : rows)
    seconds.at(static_cast<std::size_t>(row.rank)) += row.operation.starts_with("Tree") ? 0 : row.seconds;
  constexpr double kLine = 1 / threshold::kSlowNode;
  const auto hosts = record::like_hosts(Measure::cost, ranks, seconds);
  const std::vector<std::string> slow = hosts.below(kLine);
  if (slow.empty() || base::maximum(seconds) < threshold::kLeastSeconds) return;
  double least = 1;
  for (const std::string& host : slow) least = std::min(least, hosts.of(host).ratio);
  findings.push_back(
      {.kind = "slow_storage",
       .severity = record::Severity::warn,
       .text = fmt::format("{} took up to {:.1f} times as long as the median node. Locks on a shared "
                           "folder, or other jobs, could explain it too.",
                           base::host_list(slow), 1 / least),
       .hosts = slow,
       .part = record::Part::storage,
       .scope = record::Scope::host,
       .ranks = record::slow_ranks(Measure::cost, ranks, seconds, slow, kLine),
       .figures = {{"of_typical_ratio", least}}});
}

/// Scripts look for mdtest's names of the operations, so it has none of those.
std::string headline(const std::vector<MetaRateRow>& rates) {
  for (const auto& [kind, noun] :
       {std::pair("File ", "files"), {"Directory ", "folders"}, {"Tree ", "folders"}}) {
    std::vector<std::string> parts;
    for (const auto& [operation, verb] :
         {std::pair("creation", "creates"), {"stat", "looks up"}, {"read", "reads"}, {"removal", "removes"}}) {
      const auto rate = std::ranges::find(rates, std::string(kind) + operation, &MetaRateRow::operation);
      if (rate != rates.end())
        parts.push_back(fmt::format("{} {}{}", verb, base::format_number(rate->ops_per_s),
                                    parts.empty() ? std::string(" ") + noun : ""));
    }
    if (parts.size() > 1) parts.back().insert(0, "or ");
    if (!parts.empty()) return fmt::format("In one second, this file system {}.", base::join(parts, ", "));
  }
  return "";
}

}  // namespace

record::Diagnosis diagnose_meta(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = threshold::all();
  const auto rows = record::stored_rows<MetaRow>(record, kMetaProbe, "phases");
  std::vector<MetaRateRow> rates;
  for (const MetaRow& row : rows) {
    if (std::none_of(rates.begin(), rates.end(),
                     [&](const auto& rate) { return rate.operation == row.operation; }))
      rates.push_back(sum_up(row.operation, rows));
  }
  std::stable_partition(rates.begin(), rates.end(),
                        [](const auto& rate) { return !rate.operation.starts_with("Tree"); });
  diagnosis.tables["operations"] = record::to_table(rates);
  if (rows.empty()) return diagnosis;
  diagnosis.headline = headline(rates);
  add_slow_nodes(record, rows, diagnosis.findings);
  const bool looks = std::any_of(rates.begin(), rates.end(), [](const auto& rate) {
    return rate.operation.ends_with("stat") || rate.operation.ends_with("read");
  });
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  const auto shift =
      static_cast<std::size_t>(std::fmax(std::fmin(record::number_of(record.settings, "shift"), 1e9), 0));
  std::size_t at_home = 0;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank)
    at_home += ranks[rank].host == ranks[(rank + shift) % ranks.size()].host ? 1U : 0U;
  if (looks && at_home > 0) {
    diagnosis.findings.push_back({.kind = "cached_metadata",
                                  .severity = record::Severity::warn,
                                  .text =
                                      "Each node looked at items that it had made, so its own cache may have "
                                      "answered. Use several nodes, and -N 1.",
                                  .part = record::Part::measurement,
                                  .scope = record::Scope::job});
  }
  return diagnosis;
}

}  // namespace stallmap::meta
