#include <algorithm>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/sweep/judge.hpp"
#include "collectives/sweep/rows.hpp"
#include "collectives/transport/judge.hpp"
#include "output/layout.hpp"
#include "record/inventory_rows.hpp"

namespace stallmap::sweep {

namespace {

using Rows = std::vector<std::vector<std::string>>;
constexpr std::size_t kMostLines = 40;

std::string microseconds(double seconds) {
  return output::number_text(seconds * 1e6);
}

std::vector<std::string> rate_cells(const RateRow& row) {
  return {microseconds(row.seconds),
          microseconds(row.median_seconds),
          microseconds(row.p99_seconds),
          output::rate_text(row.busbw_bytes_per_s),
          output::rate_text(row.wire_bytes_per_s),
          output::rate_text(row.ceiling_bytes_per_s)};
}

/// Leaves out the headings of columns that have no figure.
std::string rate_table(const std::string& title, std::vector<std::string> first, Rows rows) {
  const std::string alignment = std::string(first.size(), '<') + ">>>>>>";
  for (const char* heading : {"mean us", "median us", "p99 us", "busbw", "each NIC", "busbw ceiling"}) {
    const bool known =
        std::any_of(rows.begin(), rows.end(), [&](const auto& row) { return !row.at(first.size()).empty(); });
    first.emplace_back(known ? heading : "");
  }
  rows.insert(rows.begin(), std::move(first));
  return "\n" + title + "\n" + output::columns(rows, alignment);
}

bool same_series(const RateRow& one, const RateRow& other) {
  return std::tie(one.type, one.reduction, one.root, one.cycle, one.in_place) ==
         std::tie(other.type, other.reduction, other.root, other.cycle, other.in_place);
}

std::string by_size(std::vector<RateRow> rates) {
  std::erase_if(rates, [first = rates.front()](const RateRow& row) { return !same_series(row, first); });
  const std::size_t stride = base::divide_up(rates.size(), kMostLines);
  Rows rows;
  for (std::size_t at = (rates.size() - 1) % stride; at < rates.size(); at += stride) {
    rows.push_back(rate_cells(rates[at]));
    rows.back().insert(rows.back().begin(), base::format_size(static_cast<double>(rates[at].bytes)));
  }
  return rate_table(
      fmt::format("The first sweep out of place, with the slowest rank's median and 99th percentile:"),
      {"size"}, rows);
}

std::string by_group(const record::RunRecord& record, const std::vector<RateRow>& rates) {
  std::map<std::int64_t, RateRow> largest;
  for (const RateRow& row : rates) {
    if (same_series(row, rates.front())) largest.insert_or_assign(row.group, row);
  }
  if (largest.empty()) return "";
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  std::map<std::int64_t, std::vector<std::string>> hosts;
  for (const auto& member :
       record::from_table<MemberRow>(record.find_probe(collective_probe::kGroups)->table("members")))
    hosts[member.group].push_back(ranks.at(static_cast<std::size_t>(member.rank)).host);
  std::vector<RateRow> slowest;
  slowest.reserve(largest.size());
  for (const auto& entry : largest) slowest.push_back(entry.second);
  std::stable_sort(slowest.begin(), slowest.end(), [](const auto& one, const auto& other) {
    return one.algbw_bytes_per_s < other.algbw_bytes_per_s;
  });
  slowest.resize(std::min(slowest.size(), kMostLines));
  Rows rows;
  for (const RateRow& row : slowest) {
    rows.push_back(rate_cells(row));
    rows.back().insert(rows.back().begin(), {std::to_string(row.group), std::to_string(hosts[row.group].size()),
                                             base::host_list(hosts[row.group])});
  }
  return rate_table("Each group at the largest size, slowest first:", {"group", "ranks", "hosts"}, rows);
}

std::string fit_text(const std::vector<FitRow>& fits, const RateRow& first) {
  for (const FitRow& fit : fits) {
    if (fit.group >= 0 || fit.in_place == 1 || fit.type != first.type || fit.reduction != first.reduction)
      continue;
    return fmt::format(
        "\nA straight line through the times gives: latency {}, and {}. It misses them by up to {}.\n",
        std::isnan(fit.latency_seconds) ? "too short to show at these sizes"
                                        : microseconds(fit.latency_seconds) + " us",
        std::isnan(fit.algbw_bytes_per_s)
            ? "the sizes are too small to show a rate"
            : fmt::format("algbw {} (busbw {})", output::rate_text(fit.algbw_bytes_per_s),
                          output::rate_text(fit.busbw_bytes_per_s)),
        base::format_percent(fit.misfit));
  }
  return "";
}

std::string by_nic(const std::vector<NicRateRow>& nics) {
  std::map<std::string, std::array<std::vector<double>, 3>> rates;
  for (const NicRateRow& nic : nics) {
    rates[nic.nic][0].push_back(nic.sent_bytes_per_s);
    rates[nic.nic][1].push_back(nic.received_bytes_per_s);
    if (nic.line_bytes_per_s > 0) rates[nic.nic][2].push_back(nic.line_bytes_per_s);
  }
  if (rates.empty()) return "";
  Rows rows{{"NIC", "hosts", "sent", "most", "received", "most", "line rate"}};
  for (const auto& [nic, own] : rates) {
    rows.push_back({nic, std::to_string(own[0].size()), output::rate_text(base::low_median(own[0])),
                    output::rate_text(base::maximum(own[0])), output::rate_text(base::low_median(own[1])),
                    output::rate_text(base::maximum(own[1])), output::rate_text(base::low_median(own[2]))});
  }
  return "\nOn the wire at the largest size, by the ports' counters (the median host, and the most):\n" +
         output::columns(rows, "<>>>>>>");
}

}  // namespace

std::string collective_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const auto rates = record::rows_of<RateRow>(diagnosis, "rows");
  if (rates.empty()) return transport::transport_text(diagnosis);
  return "\n" + output::lead_text(diagnosis) + by_size(rates) +
         by_group(record, record::rows_of<RateRow>(diagnosis, "groups")) +
         fit_text(record::rows_of<FitRow>(diagnosis, "fits"), rates.front()) +
         by_nic(record::rows_of<NicRateRow>(diagnosis, "nics")) + transport::transport_text(diagnosis);
}

}  // namespace stallmap::sweep
