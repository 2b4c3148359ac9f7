#pragma once

#include <map>

#include "core/diagnosis.hpp"
#include "core/link_rows.hpp"

// Which host or path explains the rates between the nodes of one rail.
namespace stallmap::diagnose {

namespace link_threshold {
inline constexpr double kFail = 0.92;
inline constexpr double kWarn = 0.95;
inline constexpr double kSlowPath = 0.75;
inline constexpr double kConfirmed = 0.9;
inline constexpr double kOfLineRate = 0.7;
inline constexpr double kCongested = 2;
}  // namespace link_threshold

struct RailVerdict {
  double typical = NAN;  ///< the median host's rate
  std::vector<core::LinkRateRow> links;
  std::vector<core::Finding> findings;
};

/// One row for each direction of each pair: its best, where it was measured more than once.
std::vector<core::PairRateRow> pair_rates(const std::vector<core::TransferRow>& transfers,
                                          const std::string& memory, std::int64_t rail);

/// `transfers` are of one rail and one kind of memory. `nics` gives each host's port. Only a host that was
/// retested alone can fail, since pairs that run at once may share an uplink.
RailVerdict judge_rail(const std::vector<core::TransferRow>& transfers, const std::string& memory,
                       std::int64_t rail, const std::map<std::string, std::string>& nics);

/// Each host that looks slow, the slowest first, with the best of its partners that do not.
std::vector<std::pair<std::string, std::string>> plan_retests(const std::vector<core::TransferRow>& transfers);

}  // namespace stallmap::diagnose
