#include "io/bench/judge/rates.hpp"

#include <algorithm>
#include <map>

#include "io/bench/judge/thresholds.hpp"
#include "record/outliers.hpp"
#include "record/record.hpp"

namespace stallmap::bench {
namespace {

double total_seconds(const PhaseRow& row) {
  return row.open_seconds + row.transfer_seconds + row.close_seconds;
}

std::vector<AccessRow> by_repetition(const std::vector<PhaseRow>& ranks, const std::string& access) {
  std::map<std::int64_t, std::vector<const PhaseRow*>> repetitions;
  for (const PhaseRow& row : ranks) repetitions[row.iteration].push_back(&row);
  std::vector<AccessRow> rows;
  for (const auto& [iteration, own] : repetitions) {
    AccessRow& all = rows.emplace_back(AccessRow{.access = access, .iteration = iteration});
    double operations = 0;
    double stonewalled = 0;
    all.cached_fraction = 0;
    for (const PhaseRow* row : own) {
      all.bytes += row->bytes;
      operations += static_cast<double>(row->operations);
      stonewalled += static_cast<double>(row->stonewall_bytes);
      all.open_seconds = std::fmax(all.open_seconds, row->open_seconds);
      all.transfer_seconds = std::fmax(all.transfer_seconds, row->transfer_seconds);
      all.close_seconds = std::fmax(all.close_seconds, row->close_seconds);
      all.total_seconds = std::fmax(all.total_seconds, total_seconds(*row));
      all.stonewall_seconds = std::fmax(all.stonewall_seconds, row->stonewall_seconds);
      all.cached_fraction += row->cached_fraction / static_cast<double>(own.size());
    }
    all.bytes_per_s = static_cast<double>(all.bytes) / all.total_seconds;
    all.ops_per_s = operations / all.transfer_seconds;
    all.latency_seconds = own.front()->transfer_seconds / static_cast<double>(own.front()->operations);
    all.stonewall_bytes_per_s = stonewalled / all.stonewall_seconds;
  }
  return rows;
}

/// Also gives the job's CPU ceiling.
std::vector<NodeRateRow> by_node(const record::RunRecord& record, const std::vector<PhaseRow>& rows,
                                 const std::string& access, double& ceiling) {
  struct Sums {
    double bytes = 0;
    double seconds = 0;  ///< over its ranks, like the next two
    double cpu_seconds = 0;
    double cpu_offered = 0;
    double ranks = 0;
  };
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  const double threads = record::number_of(record.settings, "threads");
  std::map<std::string, Sums> hosts;
  for (const record::RankRow& rank : ranks) ++hosts[rank.host].ranks;
  for (const PhaseRow& row : rows) {
    const record::RankRow& rank = ranks.at(static_cast<std::size_t>(row.rank));
    Sums& sums = hosts[rank.host];
    // Under a wear-out the fast ranks have already stopped, so the stonewall's figures compare the nodes.
    const bool wore_out = row.stonewall_bytes >= 0;
    sums.bytes += static_cast<double>(wore_out ? row.stonewall_bytes : row.bytes);
    sums.seconds += wore_out ? row.stonewall_seconds : total_seconds(row);
    sums.cpu_seconds += row.cpu_seconds;
    sums.cpu_offered += total_seconds(row) * std::min(threads, rank.cpu_allowance);
  }
  std::vector<double> rates;  // of one rank, since nodes may have unequal numbers of them
  rates.reserve(hosts.size());
  for (const auto& entry : hosts) rates.push_back(entry.second.bytes / entry.second.seconds);
  const double typical = record::typical_of(record::Measure::rate, rates);
  std::vector<NodeRateRow> nodes;
  ceiling = 0;
  for (const auto& [host, sums] : hosts) {
    nodes.push_back(
        {.access = access,
         .host = host,
         .bytes_per_s = sums.ranks * sums.bytes / sums.seconds,
         .of_median = record::standing_against(record::Measure::rate, sums.bytes / sums.seconds, typical).ratio,
         .cpu_share =
             sums.cpu_offered < threshold::kLeastCpuSeconds ? NAN : sums.cpu_seconds / sums.cpu_offered});
    ceiling += nodes.back().bytes_per_s / std::min(nodes.back().cpu_share, 1.0);
  }
  return nodes;
}

void add_latencies(const std::vector<LatencyRow>& rows, AccessSummaryRow& summary) {
  std::map<double, double> bins;
  double total = 0;
  for (const LatencyRow& row : rows) {
    bins[(row.from_seconds + row.to_seconds) / 2] += static_cast<double>(row.operations);
    total += static_cast<double>(row.operations);
  }
  double before = 0;
  for (const auto& [seconds, count] : bins) {
    if (before < 0.5 * total) summary.latency_p50_seconds = seconds;
    if (before < 0.99 * total) summary.latency_p99_seconds = seconds;
    if (before < 0.999 * total) summary.latency_p999_seconds = seconds;
    summary.latency_most_seconds = seconds;
    before += count;
  }
}

/// The last interval is left out, since the phase ends within it.
std::vector<RateOverTimeRow> rate_over_time(const std::vector<ProgressRow>& rows, const std::string& access) {
  double width = 0;
  for (const ProgressRow& row : rows)
    width = std::max(width, row.iteration == 0 ? row.to_seconds - row.from_seconds : 0);
  std::map<std::int64_t, double> bytes;
  for (const ProgressRow& row : rows) {
    if (row.iteration == 0 && width > 0)
      bytes[static_cast<std::int64_t>((row.from_seconds + row.to_seconds) / 2 / width)] +=
          static_cast<double>(row.bytes);
  }
  std::vector<RateOverTimeRow> rates;
  rates.reserve(bytes.size());
  for (const auto& [place, moved] : bytes) {
    rates.push_back({.access = access,
                     .from_seconds = static_cast<double>(place) * width,
                     .to_seconds = static_cast<double>(place + 1) * width,
                     .bytes_per_s = moved / width});
  }
  if (!rates.empty()) rates.pop_back();
  return rates;
}

}  // namespace

AccessRates::AccessRates(const record::RunRecord& record, const std::string& access)
    : ranks(record::stored_rows<PhaseRow>(record, access, "ranks")),
      repetitions(by_repetition(ranks, access)),
      over_time(rate_over_time(record::stored_rows<ProgressRow>(record, access, "progress"), access)) {
  if (ranks.empty()) return;
  summary = {.bytes_per_s = 0, .ops_per_s = 0, .bytes = 0, .cached_fraction = 0};
  for (const AccessRow& row : repetitions) {
    const auto count = static_cast<double>(repetitions.size());
    summary.bytes_per_s += row.bytes_per_s / count;
    summary.ops_per_s += row.ops_per_s / count;
    summary.cached_fraction += row.cached_fraction / count;
    summary.bytes += row.bytes;
  }
  nodes = by_node(record, ranks, access, summary.cpu_ceiling_bytes_per_s);
  summary.at_least = record::whole(
      std::ranges::any_of(nodes, [](const auto& node) { return node.cpu_share >= threshold::kCpuBound; }));
  add_latencies(record::stored_rows<LatencyRow>(record, access, "latency"), summary);
  const bool alike =
      std::all_of(ranks.begin(), ranks.end(), [&](const auto& row) { return row.path == ranks.front().path; });
  summary.path = alike ? ranks.front().path : "mixed";
}

}  // namespace stallmap::bench
