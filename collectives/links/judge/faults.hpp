#pragma once

#include <map>

#include "collectives/links/rows.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::links {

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
  std::vector<LinkRateRow> links;
  std::vector<record::Finding> findings;
};

/// One row for each direction of each pair: its best, where it was measured more than once.
std::vector<PairRateRow> pair_rates(const std::vector<TransferRow>& transfers, const std::string& memory,
                                    std::int64_t rail);

/// `transfers` are of one rail and one kind of memory. `nics` gives each host's port. Only a host that was
/// retested alone can fail, since pairs that run at once may share an uplink.
RailVerdict judge_rail(const std::vector<TransferRow>& transfers, const std::string& memory, std::int64_t rail,
                       const std::map<std::string, std::string>& nics);

/// Each host that looks slow, the slowest first, with the best of its partners that do not.
std::vector<std::pair<std::string, std::string>> plan_retests(const std::vector<TransferRow>& transfers);

/// Ports that are down or went down, paths that are dead, and counters that rose. Counters become evidence in a
/// finding that already names their port, and else a finding of their own.
void add_link_health(const record::RunRecord& record, std::vector<record::Finding>& findings);

/// The hosts whose ports did not count what the probe sent: it went some other way.
std::vector<std::string> unconfirmed_hosts(const record::ProbeRecord& probe);

}  // namespace stallmap::links
