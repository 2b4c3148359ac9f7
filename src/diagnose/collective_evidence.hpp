#pragma once

#include <map>
#include <set>

#include "core/collective.hpp"
#include "core/collective_rows.hpp"
#include "core/inventory_rows.hpp"
#include "diagnose/stored_rows.hpp"

namespace stallmap::diagnose {

/// Who took part in a `collective`.
struct SweepLayout {
  struct Group {
    std::vector<std::size_t> ranks;
    std::map<std::string, std::size_t> ranks_on_host;
  };

  /// Throws if the record's tables contradict each other.
  explicit SweepLayout(const core::RunRecord& record);

  /// Rank 0's group sets the sizes of the rows for all groups together, as in nccl-tests.
  [[nodiscard]] const Group& group(std::int64_t colour) const {
    return groups.at(colour < 0 ? members.at(0).group : colour);
  }

  core::Collective collective;
  std::int64_t average;  ///< nccl-tests' -a
  std::vector<core::RankRow> ranks;
  std::vector<core::MemberRow> members;
  std::map<std::int64_t, Group> groups;
};

struct TimedLoop {
  core::CaseRow loop;
  std::vector<core::CaseTimeRow> times;  ///< by rank
};

std::vector<TimedLoop> timed_loops(const core::RunRecord& record);

}  // namespace stallmap::diagnose
