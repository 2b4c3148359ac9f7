#include "diagnose/collective_evidence.hpp"

#include <stdexcept>

namespace stallmap::diagnose {

namespace name = core::collective_probe;

SweepLayout::SweepLayout(const core::RunRecord& record)
    : collective(core::collective_named(core::text_of(record.settings, "collective"))),
      average(std::lround(core::number_of(record.settings, "average"))),
      ranks(core::from_table<core::RankRow>(record.ranks)),
      members(stored_rows<core::MemberRow>(record, name::kGroups, "members")) {
  if (members.size() != ranks.size()) throw std::runtime_error("/probes/groups/members does not match /ranks");
  for (std::size_t rank = 0; rank < members.size(); ++rank) {
    Group& own = groups[members[rank].group];
    own.ranks.push_back(rank);
    ++own.ranks_on_host[ranks[rank].host];
  }
}

std::vector<TimedLoop> timed_loops(const core::RunRecord& record) {
  const auto cases = stored_rows<core::CaseRow>(record, name::kSweep, "cases");
  const auto times = stored_rows<core::CaseTimeRow>(record, name::kSweep, "times");
  const auto ranks = static_cast<std::ptrdiff_t>(record.ranks.rows());
  if (std::ssize(times) != std::ssize(cases) * ranks)
    throw std::runtime_error("/probes/sweep/times does not match its cases");
  std::vector<TimedLoop> loops;
  loops.reserve(cases.size());
  for (const core::CaseRow& loop : cases) {
    if (loop.element_bytes <= 0 || loop.requested_bytes <= 0)
      throw std::runtime_error("/probes/sweep/cases has impossible sizes");
    const auto first = times.begin() + std::ssize(loops) * ranks;
    loops.push_back({loop, {first, first + ranks}});
  }
  return loops;
}

}  // namespace stallmap::diagnose
