#include <fmt/format.h>

#include <algorithm>

#include "base/collective.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "record/record.hpp"
#include "site/site.hpp"
#include "validate/judge/signoff.hpp"

namespace stallmap::validate {
namespace {

using record::Severity;

/// A collective slows all its ranks and varies much, so it names no part and only warns.
constexpr double kSlowGroup = 0.7;
constexpr double kOfRails = 0.5;

void check_against_rails(Signoff& signoff, const GroupTimeRow& row) {
  double line = 0;
  for (const auto& port :
       record::stored_rows<links::RailPortRow>(*signoff.record, links::link_word::kRails, "ports"))
    line += port.rdma == 1 ? std::fmax(port.line_bytes_per_s, 0) / static_cast<double>(row.nodes) : 0;
  const double bus = base::bus_factor(base::Collective::all_reduce, static_cast<std::size_t>(row.ranks)) *
                     static_cast<double>(row.bytes) / row.seconds;
  if (bus < kOfRails * line)
    signoff.add("collective",
                {"below_line_rate", Severity::warn,
                 fmt::format("The all-reduce has a bus bandwidth of {} GB/s, and a node's rails could carry "
                             "{}; stallmap collective shows which transports NCCL takes.",
                             base::format_number(bus / 1e9), base::format_number(line / 1e9))});
}

}  // namespace

void check_collectives(Signoff& signoff) {
  const auto rows = record::stored_rows<GroupTimeRow>(*signoff.record, validate_probe::kCollectives, "groups");
  const auto name = [](const std::string& collective, const std::string& leaf) {
    return leaf.empty() ? collective : leaf + " " + collective;
  };
  std::map<std::string, std::set<std::string>> models;
  for (const auto& [host, leaf] : site::leaves_of(*signoff.record))
    models[leaf].insert(signoff.models.at(host));
  for (const char* collective : {"all_reduce", "alltoall"}) {
    signoff.note("collective", "", collective, signoff.why_missing(validate_probe::kCollectives));
    for (auto leaf = models.begin(); models.size() > 1 && leaf != models.end(); ++leaf)
      signoff.note("collective", "", name(collective, leaf->first),
                   signoff.why_missing(validate_probe::kCollectives));
  }
  const bool explained =
      std::ranges::count(signoff.diagnosis.findings, Severity::fail, &record::Finding::severity) > 0;
  const auto shape = [&](const GroupTimeRow& row) {
    return std::tuple(row.collective, row.ranks, row.nodes,
                      row.leaf.empty() ? std::set<std::string>{} : models[row.leaf]);
  };
  std::map<decltype(shape(GroupTimeRow{})), std::vector<double>> times;
  for (const GroupTimeRow& row : rows) {
    if (!std::isnan(row.seconds)) times[shape(row)].push_back(row.seconds);
  }
  for (const GroupTimeRow& row : rows) {
    signoff.note("collective", "", name(row.collective, row.leaf),
                 std::isnan(row.seconds) ? "it would cross a dead path"
                 : row.ranks == 1        ? "the group has one rank"
                                         : "");
    if (const double ratio = base::low_median(times[shape(row)]) / row.seconds;
        ratio < kSlowGroup && !explained && row.ranks > 1)
      signoff.add("collective",
                  {"slow_group",
                   Severity::warn,
                   fmt::format("{} within {} has {:.2f} of the rate within like leaves, though no part failed.",
                               row.collective, row.leaf, ratio),
                   {},
                   "",
                   "",
                   row.leaf});
    if (row.leaf.empty() && row.nodes > 1 && row.collective == "all_reduce" && !explained &&
        record::text_of(signoff.record->settings, "device") == "cuda")
      check_against_rails(signoff, row);
  }
  signoff.diagnosis.tables["collectives"] = record::to_table(rows);
  signoff.diagnosis.thresholds.insert({{"slow_group", kSlowGroup}, {"of_rails", kOfRails}});
}

}  // namespace stallmap::validate
