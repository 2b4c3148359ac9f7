#include "diagnose/collective_checks.hpp"

#include <fmt/core.h>

#include "core/host_list.hpp"
#include "core/text.hpp"
#include "diagnose/collective_rates.hpp"

namespace stallmap::diagnose {

std::optional<core::Finding> wrong_data(const SweepLayout& layout, const std::vector<TimedLoop>& loops) {
  for (const TimedLoop& timed : loops) {
    std::vector<int> ranks;
    std::set<std::string> hosts;
    std::set<std::int64_t> sources;
    for (const core::CaseTimeRow& own : timed.times) {
      if (own.wrong <= 0) continue;
      ranks.push_back(static_cast<int>(own.rank));
      hosts.insert(layout.ranks.at(static_cast<std::size_t>(own.rank)).host);
      sources.insert(own.source);
    }
    if (ranks.empty()) continue;
    const core::RateRow rate = collective_rate(layout, timed);
    std::vector<std::string> culprits(hosts.begin(), hosts.end());
    std::string text = fmt::format(
        "{} on {} got {} at {} B of type {} ({}, {}), first at element {}", core::rank_list(ranks),
        core::host_list(culprits), core::counted(static_cast<std::size_t>(rate.wrong), "wrong value"),
        rate.bytes, rate.type, rate.reduction == "none" ? "no reduction" : rate.reduction,
        rate.in_place == 1 ? "in place" : "out of place",
        timed.times.at(static_cast<std::size_t>(ranks.front())).first_wrong);
    // Where several got the same rank's data wrong, they are its victims.
    if (const std::int64_t source = *sources.begin(); sources.size() == 1 && source >= 0) {
      const std::string& host = layout.ranks.at(static_cast<std::size_t>(source)).host;
      text += fmt::format(", which came from rank {} on {}", source, host);
      if (hosts.size() > 1) culprits.clear();
    } else if (hosts.size() > 1) {
      text += "; a reduction spreads one rank's error, so try sendrecv to find its source";
      culprits.clear();
    }
    return core::Finding{"wrong_data", core::Severity::fail, text, culprits};
  }
  return std::nullopt;
}

}  // namespace stallmap::diagnose
