#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/sweep/judge/evidence.hpp"

namespace stallmap::sweep {
namespace {

/// The culprits come as the hosts that received wrong data. A host stays one only if the data never left it, or
/// becomes one if several hosts got its data wrong.
void add_source(const SweepLayout& layout, int receiver, const std::set<std::int64_t>& sources,
                record::Finding& finding) {
  std::vector<std::string>& culprits = finding.hosts;
  const std::size_t receivers = culprits.size();
  std::vector<int> senders;
  std::set<std::string> sending_hosts;
  for (const std::int64_t source : sources) {
    if (source < 0) continue;
    senders.push_back(static_cast<int>(source));
    sending_hosts.insert(layout.ranks.at(static_cast<std::size_t>(source)).host);
  }
  const auto& group = layout.group(layout.members.at(static_cast<std::size_t>(receiver)).group);
  if (!senders.empty()) {
    const std::vector<std::string> from(sending_hosts.begin(), sending_hosts.end());
    finding.text += fmt::format(", which came from {} on {}", base::rank_list(senders), base::host_list(from));
    if (from.size() == 1 && receivers > 1) {
      culprits = from;
      finding.ranks = senders;
    } else if (receivers > 1 || (from.size() == 1 && from != culprits)) {
      culprits.clear();
    }
  } else if (group.ranks.size() > 1) {
    finding.text += "; a reduction passes any rank's error on, so try sendrecv to find its source";
    if (receivers > 1 || group.ranks_on_host.size() > 1) culprits.clear();
  }
}

}  // namespace

std::optional<record::Finding> wrong_data(const SweepLayout& layout, const std::vector<TimedLoop>& loops) {
  for (const TimedLoop& timed : loops) {
    std::vector<int> ranks;
    std::set<std::string> hosts;
    std::set<std::int64_t> sources;
    for (const CaseTimeRow& own : timed.times) {
      if (own.wrong <= 0) continue;
      ranks.push_back(static_cast<int>(own.rank));
      hosts.insert(layout.ranks.at(static_cast<std::size_t>(own.rank)).host);
      sources.insert(own.source);
    }
    if (ranks.empty()) continue;
    const RateRow rate = collective_rate(layout, timed);
    const std::vector<std::string> receivers(hosts.begin(), hosts.end());
    const std::int64_t first_wrong = timed.times.at(static_cast<std::size_t>(ranks.front())).first_wrong;
    record::Finding finding{
        .kind = "wrong_data",
        .severity = record::Severity::fail,
        .text = fmt::format("{} on {} got {} at {} B of type {} ({}, {}), first at element {}",
                            base::rank_list(ranks), base::host_list(receivers),
                            base::counted(static_cast<std::size_t>(rate.wrong), "wrong value"), rate.bytes,
                            rate.type, rate.reduction == "none" ? "no reduction" : rate.reduction,
                            rate.in_place == 1 ? "in place" : "out of place", first_wrong),
        .hosts = receivers,
        .figures = {{"wrong_values", static_cast<double>(rate.wrong)},
                    {"bytes", static_cast<double>(rate.bytes)},
                    {"first_wrong_element", static_cast<double>(first_wrong)}}};
    add_source(layout, ranks.front(), sources, finding);
    finding.part = finding.hosts.empty() ? record::Part::network : record::Part::node;
    finding.scope = finding.hosts.empty() ? record::Scope::job : record::Scope::host;
    return finding;
  }
  return std::nullopt;
}

}  // namespace stallmap::sweep
