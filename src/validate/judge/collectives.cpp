#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/collective.hpp"
#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "collectives/transport/judge.hpp"
#include "record/outliers.hpp"
#include "record/record.hpp"
#include "site/site.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {
namespace {

using record::Part;
using record::Scope;
using record::Severity;

void check_against_rails(Signoff& signoff, const GroupTimeRow& row) {
  std::vector<links::RailRate> rails;
  double line = 0;
  for (const auto& rail : record::rows_of<links::RailRateRow>(signoff.diagnosis, "rails")) {
    if (rail.path != links::link_word::kVerbs && rail.path != "nccl") continue;
    rails.push_back(
        {.nic = rail.nic, .memory = rail.memory, .bytes_per_s = rail.host_bytes_per_s, .rdma = true});
    if (rail.memory != links::link_word::kGpuDirect) line += std::fmax(rail.host_bytes_per_s, 0);
  }
  const double bus = base::bus_factor(base::Collective::all_reduce, static_cast<std::size_t>(row.ranks)) *
                     static_cast<double>(row.bytes) / row.seconds;
  if (bus < threshold::kOfRails * line)
    signoff.add("collective", {.kind = "below_line_rate",
                               .severity = Severity::warn,
                               .text = fmt::format("The all-reduce has a bus bandwidth of {}, though a node's "
                                                   "ports carried {} in their own tests. {}",
                                                   base::format_rate(bus), base::format_rate(line),
                                                   links::why_nccl_is_slow(rails, signoff.diagnosis)),
                               .part = Part::network,
                               .scope = Scope::job,
                               .figures = {{"busbw_bytes_per_s", bus}, {"line_bytes_per_s", line}}});
}

std::string why_untested(const GroupTimeRow& row, bool given_up, bool standing_by) {
  if (!std::isnan(row.seconds)) return row.ranks == 1 ? "the group has one rank" : "";
  if (given_up) return "a collective did not end, and was given up";
  return row.ranks == 0 && standing_by ? "NCCL cannot join MIG slices of one GPU, or ranks without a GPU"
                                       : "it would cross a dead path";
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
  transport::add_transports(*signoff.record, record::number_of(signoff.record->settings, "rdma_rails") != 1,
                            signoff.diagnosis);
  const bool explained =
      std::ranges::count(signoff.diagnosis.findings, Severity::fail, &record::Finding::severity) > 0;
  const record::ProbeRecord* probe = signoff.record->find_probe(validate_probe::kCollectives);
  const bool given_up = probe != nullptr && record::number_of(probe->parameters, "given_up") == 1;
  const bool standing_by = probe != nullptr && record::number_of(probe->parameters, "ranks_standing_by") > 0;
  if (given_up && !explained)
    signoff.add(
        "collective",
        {.kind = "not_tested",
         .severity = Severity::warn,
         .text = "A collective did not end, and was given up. MPI may be using an interface that is down.",
         .part = Part::measurement,
         .scope = Scope::job});
  std::vector<record::LikeParts<std::string>::Reading> times;
  for (const GroupTimeRow& row : rows) {
    const std::set<std::string> own = row.leaf.empty() ? std::set<std::string>{} : models[row.leaf];
    times.push_back(
        {.id = name(row.collective, row.leaf),
         .value = row.seconds,
         .like = fmt::format("{} {} {} {}", row.collective, row.ranks, row.nodes, fmt::join(own, "|"))});
  }
  const record::LikeParts<std::string> groups(record::Measure::cost, times);
  for (const GroupTimeRow& row : rows) {
    signoff.note("collective", "", name(row.collective, row.leaf), why_untested(row, given_up, standing_by));
    if (const double ratio = groups.of(name(row.collective, row.leaf)).ratio;
        ratio < threshold::kSlowGroup && !explained && row.ranks > 1)
      signoff.add("collective", {.kind = "slow_group",
                                 .severity = Severity::warn,
                                 .text = fmt::format("{} among the nodes of switch {} reaches only {} of its "
                                                     "rate on similar switches, though no part failed.",
                                                     row.collective, row.leaf, base::format_ratio(ratio)),
                                 .switch_name = row.leaf,
                                 .part = Part::network,
                                 .scope = Scope::leaf,
                                 .figures = {{"of_typical_ratio", ratio}}});
    if (row.leaf.empty() && row.nodes > 1 && row.collective == "all_reduce" && !explained &&
        record::text_of(signoff.record->settings, "device") != "emulated")
      check_against_rails(signoff, row);
  }
  signoff.diagnosis.tables["collectives"] = record::to_table(rows);
}

}  // namespace stallmap::validate
