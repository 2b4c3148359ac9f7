#pragma once

#include <map>

#include "collectives/links/judge/fabric.hpp"
#include "collectives/links/rows.hpp"

// From rows of transfers to evidence, and from evidence to rows of rates.
namespace stallmap::links {

/// One row for each direction of each pair: its best, where it was measured more than once.
std::vector<PairRateRow> pair_rates(const std::vector<TransferRow>& transfers, const std::string& memory,
                                    std::int64_t rail);

/// Settled, and with the usual rules. `transfers` are of one rail and one kind of memory. `nics` gives each
/// host's port.
Fabric fabric_of(const std::vector<TransferRow>& transfers, const std::map<std::string, std::string>& nics,
                 bool by_verbs = false);

LinkRateRow link_rate(const Fabric& fabric, std::size_t node, std::size_t way, std::int64_t rail);
/// Of all that were timed: sending, then receiving.
std::vector<LinkRateRow> link_rates(const Fabric& fabric, std::int64_t rail);

/// Each host that looks slow, the slowest first, with the best of its partners that do not.
std::vector<std::pair<std::string, std::string>> plan_retests(const std::vector<TransferRow>& transfers,
                                                              bool by_verbs = false);

}  // namespace stallmap::links
