#include "collectives/sweep/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "collectives/sweep/judge/evidence.hpp"
#include "collectives/sweep/judge/wire.hpp"
#include "collectives/transport/judge.hpp"

namespace stallmap::sweep {
namespace {

using record::Severity;

constexpr double kSlowGroup = 0.8;
constexpr double kLongTail = 3;
/// nccl-tests passes a mean that is this close to NCCL_TESTS_MIN_BW.
constexpr double kOfLeastRate = 0.9;

/// Groups of one shape are compared by their best loop at the largest size, since noise only slows a loop.
void add_slow_groups(const SweepLayout& layout, const std::vector<RateRow>& rows,
                     std::vector<record::Finding>& findings) {
  std::map<std::int64_t, std::pair<std::int64_t, double>> best;
  for (const RateRow& row : rows)
    best[row.group] = std::max(best[row.group], {row.bytes, row.algbw_bytes_per_s});
  std::map<std::pair<std::size_t, std::size_t>, std::vector<double>> by_shape;
  const auto shape = [&](std::int64_t colour) {
    return std::pair(layout.group(colour).ranks.size(), layout.group(colour).ranks_on_host.size());
  };
  for (const auto& [colour, own] : best) by_shape[shape(colour)].push_back(1 / own.second);
  std::map<std::pair<std::size_t, std::size_t>, double> typical;
  for (const auto& [key, costs] : by_shape) typical[key] = base::low_median(costs);
  for (const auto& [colour, own] : best) {
    const double ratio = own.second * typical[shape(colour)];
    if (!(ratio < kSlowGroup) || own.first < static_cast<std::int64_t>(64 * base::kKiB) ||
        shape(colour).first == 1)
      continue;
    std::vector<std::string> hosts;
    for (const auto& entry : layout.group(colour).ranks_on_host) hosts.push_back(entry.first);
    // A collective slows all its ranks, so only a group on one host names a culprit.
    findings.push_back(
        {"slow_group", Severity::warn,
         fmt::format("Group {} (on {}) reaches {:.2f} of the rate of the groups like it; stallmap {} can name "
                     "the part.",
                     colour, base::host_list(hosts), ratio, hosts.size() == 1 ? "peer" : "links"),
         hosts.size() == 1 ? hosts : std::vector<std::string>{}});
  }
}

void add_notes(const record::RunRecord& record, const SweepLayout& layout, const std::vector<RateRow>& rows,
               std::vector<record::Finding>& findings) {
  const auto largest = std::max_element(
      rows.begin(), rows.end(), [](const auto& one, const auto& other) { return one.bytes < other.bytes; });
  if (largest != rows.end() && largest->p99_seconds > kLongTail * largest->median_seconds &&
      largest->median_seconds > 1e-4) {
    findings.push_back({"long_tail", Severity::info,
                        fmt::format("At the largest size some operations took {:.1f} times the median. Other "
                                    "jobs' load, or a link that loses packets, could explain it.",
                                    largest->p99_seconds / largest->median_seconds)});
  }
  const record::ProbeRecord* sweep = record.find_probe(collective_probe::kSweep);
  if (sweep != nullptr && record::number_of(sweep->parameters, "out_of_time") == 1 &&
      record::number_of(record.settings, "run_cycles") != 0)
    findings.push_back({"out_of_time", Severity::warn,
                        "--time ran out before the sweep's end, so the average is over fewer sizes."});
  if (sweep != nullptr && record::number_of(sweep->parameters, "cases") > static_cast<double>(rows.size()))
    findings.push_back({"loops_dropped", Severity::info,
                        fmt::format("Only the first {} loops are stored and averaged.", rows.size())});
  if (record::text_of(record.settings, "device") == "emulated") {
    const std::string caveat = record::text_of(record.settings, "device_caveat");
    findings.push_back({"host_memory", caveat.empty() ? Severity::info : Severity::warn,
                        "No GPU ran: these are MPI's rates on host memory" +
                            (caveat.empty() ? "" : ", because " + caveat) + "."});
  }
  if (layout.ranks.size() == 1)
    findings.push_back(
        {"one_rank", Severity::info,
         "One rank has nobody to talk to, so these are the times of a local copy, or of nothing."});
}

}  // namespace

record::Diagnosis diagnose_collective(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = {
      {"slow_group", kSlowGroup}, {"long_tail", kLongTail}, {"of_least_rate", kOfLeastRate}};
  diagnosis.tables["rows"] = record::to_table(std::vector<RateRow>{});
  if (const std::string notice = record::text_of(record.settings, "size_notice"); !notice.empty())
    diagnosis.findings.push_back({"size_lowered", Severity::warn, notice + "."});
  if (record.find_probe(collective_probe::kGroups) == nullptr) return diagnosis;

  const SweepLayout layout(record);
  const std::vector<TimedLoop> loops = timed_loops(record);
  const SweepWire wire(record, layout, loops);
  std::vector<RateRow> rows;
  std::vector<RateRow> groups;
  SweepTotalRow total{0, 0};
  for (const TimedLoop& timed : loops) {
    wire.complete(rows.emplace_back(collective_rate(layout, timed)));
    total.wrong += std::max<std::int64_t>(rows.back().wrong, 0);
    total.busbw_bytes_per_s += rows.back().busbw_bytes_per_s / static_cast<double>(loops.size());
    for (auto group = layout.groups.begin(); layout.groups.size() > 1 && group != layout.groups.end(); ++group)
      wire.complete(groups.emplace_back(collective_rate(layout, timed, group->first)));
  }
  std::vector<FitRow> fits = fit_lines(rows);
  for (FitRow& fit : fit_lines(groups)) fits.push_back(std::move(fit));
  diagnosis.tables = {
      {"rows", record::to_table(rows)},
      {"groups", record::to_table(groups)},
      {"fits", record::to_table(fits)},
      {"nics", record::to_table(wire.nics())},
      {"totals", record::to_table(rows.empty() ? std::vector<SweepTotalRow>{} : std::vector{total})}};

  if (auto wrong = wrong_data(layout, loops)) {
    wrong->text = "The data check failed: " + wrong->text + ".";
    diagnosis.findings.push_back(std::move(*wrong));
  }
  if (const double least = record::number_of(record.settings, "least_busbw_bytes_per_s");
      !rows.empty() && total.busbw_bytes_per_s < kOfLeastRate * least) {
    diagnosis.findings.push_back(
        {"below_minimum", Severity::fail,
         fmt::format("The average of {:.4g} GB/s is under 0.9 of NCCL_TESTS_MIN_BW, which is {:.4g}.",
                     total.busbw_bytes_per_s / 1e9, least / 1e9)});
  }
  // A ring of sends, or a small message, has no use for more.
  const bool spreads = layout.collective != base::Collective::sendrecv && !rows.empty() &&
                       rows.back().bytes >= static_cast<std::int64_t>(32 * base::kMiB);
  if (const auto& idle = wire.hosts_with_idle_nics(); spreads && !idle.empty()) {
    diagnosis.findings.push_back(
        {"idle_nics", Severity::warn,
         fmt::format("On {}, some RDMA ports that are up carried next to nothing. Unless they are meant for "
                     "storage, check NCCL_IB_HCA and UCX_NET_DEVICES.",
                     base::host_list(idle)),
         idle});
  }
  add_slow_groups(layout, groups, diagnosis.findings);
  transport::add_transports(record, /*sockets_wanted=*/false, diagnosis);
  add_notes(record, layout, rows, diagnosis.findings);
  return diagnosis;
}

}  // namespace stallmap::sweep
