#include "collectives/sweep/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"

#include "base/text.hpp"
#include "collectives/sweep/judge/evidence.hpp"
#include "collectives/sweep/judge/thresholds.hpp"
#include "collectives/sweep/judge/wire.hpp"
#include "collectives/transport/judge.hpp"
#include "record/lead.hpp"
#include "record/outliers.hpp"

namespace stallmap::sweep {
namespace {

using record::Part;
using record::Scope;
using record::Severity;

/// Groups of one shape are compared by their best loop at the largest size, since noise only slows a loop.
void add_slow_groups(const SweepLayout& layout, const std::vector<RateRow>& rows,
                     std::vector<record::Finding>& findings) {
  std::map<std::int64_t, std::pair<std::int64_t, double>> best;
  for (const RateRow& row : rows)
    best[row.group] = std::max(best[row.group], {row.bytes, row.algbw_bytes_per_s});
  std::vector<record::LikeParts<std::int64_t>::Reading> readings;
  for (const auto& [colour, own] : best) {
    const SweepLayout::Group& group = layout.group(colour);
    if (group.ranks.size() == 1) continue;
    readings.push_back({.id = colour,
                        .value = own.second,
                        .like = fmt::format("{} on {}", group.ranks.size(), group.ranks_on_host.size())});
  }
  const record::LikeParts<std::int64_t> groups(record::Measure::rate, readings);
  for (const std::int64_t colour : groups.below(threshold::kSlowGroup)) {
    if (best[colour].first < threshold::kLeastBytesForGroups) continue;
    const double ratio = groups.of(colour).ratio;
    std::vector<std::string> hosts;
    for (const auto& entry : layout.group(colour).ranks_on_host) hosts.push_back(entry.first);
    // A collective slows all its ranks, so only a group on one host names a culprit.
    const bool one_host = hosts.size() == 1;
    findings.push_back(
        {.kind = "slow_group",
         .severity = Severity::warn,
         .text = fmt::format(
             "Group {} (on {}) reaches only {} of the rate of similar groups; stallmap {} can name the part.",
             colour, base::host_list(hosts), base::format_ratio(ratio), one_host ? "peer" : "links"),
         .hosts = one_host ? hosts : std::vector<std::string>{},
         .part = one_host ? Part::node : Part::network,
         .scope = one_host ? Scope::host : Scope::job,
         .figures = {{"of_typical_ratio", ratio}}});
  }
}

void add_notes(const record::RunRecord& record, const SweepLayout& layout, const std::vector<RateRow>& rows,
               std::vector<record::Finding>& findings) {
  const auto largest = std::max_element(
      rows.begin(), rows.end(), [](const auto& one, const auto& other) { return one.bytes < other.bytes; });
  if (largest != rows.end() && largest->p99_seconds > threshold::kLongTail * largest->median_seconds &&
      largest->median_seconds > threshold::kLeastSecondsForTail) {
    const double tail = largest->p99_seconds / largest->median_seconds;
    findings.push_back(
        {.kind = "long_tail",
         .severity = Severity::info,
         .text = fmt::format("At the largest size some operations took {:.1f} times the median. Other "
                             "jobs' load, or a link that loses packets, could explain it.",
                             tail),
         .part = Part::network,
         .scope = Scope::job,
         .figures = {{"tail_ratio", tail}}});
  }
  const auto note = [&](const char* kind, Severity severity, const std::string& text) -> record::Finding& {
    return findings.emplace_back(record::Finding{
        .kind = kind, .severity = severity, .text = text, .part = Part::measurement, .scope = Scope::job});
  };
  const record::ProbeRecord* sweep = record.find_probe(collective_probe::kSweep);
  if (sweep != nullptr && record::number_of(sweep->parameters, "out_of_time") == 1 &&
      record::number_of(record.settings, "run_cycles") != 0)
    note("out_of_time", Severity::warn,
         "--time ran out before the sweep's end, so the average is over fewer sizes.");
  if (const auto stored = static_cast<double>(rows.size());
      sweep != nullptr && record::number_of(sweep->parameters, "cases") > stored) {
    note("loops_dropped", Severity::info,
         fmt::format("Only the first {} loops are stored and averaged.", rows.size()))
        .figures = {{"stored_loops", stored}};
  }
  if (record::text_of(record.settings, "device") == "emulated") {
    const std::string caveat = record::text_of(record.settings, "device_caveat");
    note("host_memory", caveat.empty() ? Severity::info : Severity::warn,
         "No GPU ran: these are MPI's rates on host memory" + (caveat.empty() ? "" : ", because " + caveat) +
             ".");
  }
  if (layout.ranks.size() == 1)
    note("one_rank", Severity::info,
         "One rank has nobody to talk to, so these are the times of a local copy, or of nothing.")
        .advice = "Start two or more ranks with srun or mpirun, on the nodes whose network you want to test.";
}

std::string headline(const record::RunRecord& record, const SweepLayout& layout,
                     const std::vector<RateRow>& rows, const std::vector<record::Finding>& findings) {
  if (std::string failure = record::failure_line(findings); !failure.empty() || rows.empty()) return failure;
  const std::string what =
      fmt::format("{} on {}{}", name_of(layout.collective), base::counted(layout.ranks.size(), "rank"),
                  record::text_of(record.settings, "device") == "emulated" ? ", in host memory," : "");
  if (layout.ranks.size() == 1) return what + " had nobody to send to, so no network was measured.";
  const RateRow best = std::ranges::max(rows, {}, &RateRow::busbw_bytes_per_s);
  return fmt::format("{} reached a bus bandwidth of {}, with messages of {}.", what,
                     base::format_rate(best.busbw_bytes_per_s), base::format_size(best.bytes));
}

}  // namespace

record::Diagnosis diagnose_collective(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = threshold::all();
  diagnosis.tables["rows"] = record::to_table(std::vector<RateRow>{});
  if (const std::string notice = record::text_of(record.settings, "size_notice"); !notice.empty()) {
    diagnosis.findings.push_back({.kind = "size_lowered",
                                  .severity = Severity::warn,
                                  .text = notice + ".",
                                  .part = Part::settings,
                                  .scope = Scope::job});
  }
  if (record.find_probe(collective_probe::kGroups) == nullptr) return diagnosis;

  const SweepLayout layout(record);
  const std::vector<TimedLoop> loops = timed_loops(record);
  const SweepWire wire(record, layout, loops);
  std::vector<RateRow> rows;
  std::vector<RateRow> groups;
  SweepTotalRow total{.wrong = 0, .busbw_bytes_per_s = 0};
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
    wrong->claim = "The data check failed: the collective delivered wrong values.";
    diagnosis.findings.push_back(std::move(*wrong));
  }
  if (const double least = record::number_of(record.settings, "least_busbw_bytes_per_s");
      !rows.empty() && total.busbw_bytes_per_s < threshold::kOfLeastRate * least) {
    diagnosis.findings.push_back(
        {.kind = "below_minimum",
         .severity = Severity::fail,
         .text = fmt::format(
             "The average bus bandwidth, {}, is under {} of the {} that NCCL_TESTS_MIN_BW asks for.",
             base::format_rate(total.busbw_bytes_per_s), base::format_percent(threshold::kOfLeastRate),
             base::format_rate(least)),
         .part = Part::network,
         .scope = Scope::job,
         .figures = {{"busbw_bytes_per_s", total.busbw_bytes_per_s}, {"least_busbw_bytes_per_s", least}}});
  }
  // A ring of sends has no use for every NIC.
  const bool spreads = layout.collective != base::Collective::sendrecv &&
                       layout.collective != base::Collective::gather &&
                       layout.collective != base::Collective::scatter && !rows.empty() &&
                       rows.back().bytes >= threshold::kLeastBytesForAllNics;
  if (const auto& idle = wire.hosts_with_idle_nics(); spreads && !idle.empty()) {
    diagnosis.findings.push_back(
        {.kind = "idle_nics",
         .severity = Severity::warn,
         .text = fmt::format(
             "On {}, some RDMA ports that are up carried next to nothing. Unless they are meant for "
             "storage, check NCCL_IB_HCA and UCX_NET_DEVICES.",
             base::host_list(idle)),
         .hosts = idle,
         .part = Part::settings,
         .scope = Scope::host});
  }
  add_slow_groups(layout, groups, diagnosis.findings);
  transport::add_transports(record, /*sockets_wanted=*/false, diagnosis);
  add_notes(record, layout, rows, diagnosis.findings);
  diagnosis.headline = headline(record, layout, rows, diagnosis.findings);
  return diagnosis;
}

}  // namespace stallmap::sweep
