#include <algorithm>
#include <functional>
#include <set>

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "io/bench/judge.hpp"
#include "io/bench/rows.hpp"
#include "output/layout.hpp"

namespace stallmap::bench {

namespace {

using Rows = std::vector<std::vector<std::string>>;
constexpr double kMiB = base::kMiB;

/// IOR's columns, for each repetition.
std::string results(const record::RunRecord& record, const std::vector<AccessRow>& rows) {
  constexpr const char* kLine = "{:<9} {:<10} {:<10} {:<11} {:<10} {:<10} {:<10} {:<10} {:<10} {:<10} {}\n";
  const auto fixed = [](double value) {
    return fmt::format("{:.{}f}", value, value < 1 ? 6 : value < 10'000 ? 2 : 0);
  };
  std::string text = "\nResults:\n\n" +
                     fmt::format(kLine, "access", "bw(MiB/s)", "IOPS", "Latency(s)", "block(KiB)", "xfer(KiB)",
                                 "open(s)", "wr/rd(s)", "close(s)", "total(s)", "iter") +
                     fmt::format(kLine, "------", "---------", "----", "----------", "----------", "---------",
                                 "--------", "--------", "--------", "--------", "----");
  for (const AccessRow& row : rows) {
    text += fmt::format(
        kLine, row.access, fixed(row.bytes_per_s / kMiB), fixed(row.ops_per_s), fixed(row.latency_seconds),
        fixed(record::number_of(record.settings, "block_bytes") / 1024),
        fixed(record::number_of(record.settings, "transfer_bytes") / 1024), fixed(row.open_seconds),
        fixed(row.transfer_seconds), fixed(row.close_seconds), fixed(row.total_seconds), row.iteration);
  }
  return text;
}

/// IOR's line for all repetitions of a phase.
std::vector<std::string> summary_cells(const record::RunRecord& record, const std::vector<AccessRow>& rows) {
  const auto series = [&](const std::function<double(const AccessRow&)>& get) {
    std::vector<double> values(rows.size());
    std::transform(rows.begin(), rows.end(), values.begin(), get);
    return values;
  };
  const double transfer = record::number_of(record.settings, "transfer_bytes");
  std::vector<std::string> cells{rows.front().access};
  const auto add = [&](double value, int decimals = 2) {
    cells.push_back(std::isnan(value) ? "NA" : fmt::format("{:.{}f}", value, decimals));
  };
  for (const double unit : {kMiB, transfer}) {
    const std::vector<double> rates = series([&](const auto& row) { return row.bytes_per_s / unit; });
    for (const double value :
         {base::maximum(rates), base::percentile(rates, 0), base::mean(rates), base::deviation(rates)})
      add(value);
  }
  add(base::mean(series(&AccessRow::total_seconds)), 5);
  add(base::mean(series(&AccessRow::stonewall_seconds)));
  add(base::mean(series(&AccessRow::stonewall_bytes_per_s)) / kMiB);
  const auto ranks = static_cast<double>(record.ranks.rows());
  for (const double value : {0.0, ranks, std::ceil(ranks / static_cast<double>(record.nodes.rows())),
                             static_cast<double>(rows.size())})
    add(value, 0);
  for (const char* name : {"file_per_rank", "reorder", "node_offset", "reorder_random", "seed", "segments",
                           "block_bytes", "transfer_bytes"})
    add(record::number_of(record.settings, name), 0);
  add(static_cast<double>(rows.front().bytes) / kMiB, 1);
  cells.insert(cells.end(), {record::text_of(record.settings, "api"), "0"});
  return cells;
}

std::string summary(const record::RunRecord& record, const std::vector<AccessRow>& rows) {
  Rows lines{base::split(
      "Operation Max(MiB) Min(MiB) Mean(MiB) StdDev Max(OPs) Min(OPs) Mean(OPs) StdDev Mean(s) Stonewall(s) "
      "Stonewall(MiB) "
      "Test# #Tasks tPN reps fPP reord reordoff reordrand seed segcnt blksiz xsize aggs(MiB) API RefNum",
      ' ')};
  for (const char* access : {io_probe::kWrite, io_probe::kRead}) {
    std::vector<AccessRow> own;
    std::copy_if(rows.begin(), rows.end(), std::back_inserter(own),
                 [&](const auto& row) { return row.access == access; });
    if (!own.empty()) lines.push_back(summary_cells(record, own));
  }
  std::string text = "\nSummary of all tests:\n";
  // Scripts look for the phase at the start of a line.
  for (const std::string& line :
       base::split(output::columns(lines, "<" + std::string(lines.front().size() - 1, '>')), '\n'))
    text += line.empty() ? "" : line.substr(2) + "\n";
  return text;
}

/// One character for each interval, from _ for nothing to # for the best.
std::string rate_strip(const std::vector<RateOverTimeRow>& all, const std::string& access) {
  constexpr std::string_view kLevels = "_.:-=+*#";
  constexpr std::size_t kWidth = 32;
  std::vector<double> rates;
  for (const RateOverTimeRow& row : all) {
    if (row.access == access) rates.push_back(row.bytes_per_s);
  }
  constexpr std::size_t kLeastToDraw = 4;
  if (rates.size() < kLeastToDraw) return "";
  const std::size_t in_one = base::divide_up(rates.size(), kWidth);
  std::vector<double> means;
  for (std::size_t at = 0; at + in_one <= rates.size(); at += in_one)
    means.push_back(base::mean(std::span(rates).subspan(at, in_one)));
  const double best = std::max(base::maximum(means), 1.0);
  std::string strip;
  for (const double rate : means)
    strip += kLevels.at(static_cast<std::size_t>(std::lround(std::clamp(rate / best, 0.0, 1.0) * 7)));
  return strip;
}

std::string beyond_ior(const record::Diagnosis& diagnosis, bool one_node) {
  const auto time = [](double seconds) {
    return std::isnan(seconds) ? "" : base::format_duration(base::Seconds(seconds));
  };
  Rows rows{{"", "latency p50", "p99", "p99.9", "most", "CPU ceiling", "path", one_node ? "" : "slowest node",
             "rate over time"}};
  const auto nodes = record::rows_of<NodeRateRow>(diagnosis, "node_rates");
  for (const std::string access : {io_probe::kWrite, io_probe::kRead}) {
    for (const auto& own : record::rows_of<AccessSummaryRow>(diagnosis, access)) {
      const NodeRateRow* slowest = nullptr;
      for (const NodeRateRow& node : nodes) {
        if (node.access == access && (slowest == nullptr || node.of_median < slowest->of_median))
          slowest = &node;
      }
      rows.push_back(
          {access + "s", time(own.latency_p50_seconds), time(own.latency_p99_seconds),
           time(own.latency_p999_seconds), time(own.latency_most_seconds),
           std::isnan(own.cpu_ceiling_bytes_per_s) ? "" : base::format_size(own.cpu_ceiling_bytes_per_s) + "/s",
           own.path,
           slowest == nullptr || one_node
               ? ""
               : fmt::format("{} ({} of the median)", slowest->host, base::format_ratio(slowest->of_median)),
           rate_strip(record::rows_of<RateOverTimeRow>(diagnosis, "over_time"), access)});
    }
  }
  return "\n" + output::columns(rows, "<>>>>><<<");
}

}  // namespace

std::string file_system_text(const record::RunRecord& record) {
  const record::ProbeRecord* files = record.find_probe(io_probe::kFiles);
  std::set<std::string> kinds;
  for (const auto& file :
       record::from_table<TestFileRow>(files != nullptr ? files->table("ranks") : record::Table{})) {
    kinds.insert(file.file_system +
                 (file.stripe_count < 0 ? ""
                                        : fmt::format(" ({} of {})", base::counted(file.stripe_count, "stripe"),
                                                      base::format_size(file.stripe_bytes))));
  }
  return kinds.empty()
             ? ""
             : fmt::format("\nThe file system of '{}' is {}.", record::text_of(record.settings, "path"),
                           base::join({kinds.begin(), kinds.end()}, ", "));
}

std::string io_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const auto rows = record::rows_of<AccessRow>(diagnosis, "repetitions");
  if (rows.empty()) return "";
  const std::string signature =
      record::number_of(record.settings, "keep") == 1 && rows.front().access == io_probe::kWrite
          ? fmt::format(" To check what was kept, read it with -R -G {}.",
                        record::number_of(record.settings, "signature"))
          : "";
  return output::lead_text(diagnosis) + results(record, rows) + summary(record, rows) +
         beyond_ior(diagnosis, record.nodes.rows() == 1) + file_system_text(record) + signature + "\n";
}

}  // namespace stallmap::bench
