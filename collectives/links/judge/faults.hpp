#pragma once

#include <cmath>
#include <set>

#include "collectives/links/judge/fabric.hpp"
#include "collectives/links/rows.hpp"
#include "record/finding.hpp"

// The one judge of links. A command brings its evidence and its `Rules`.
namespace stallmap::links {

/// The fewest faults that explain a rail's rates: hosts' links, then cables on the wrong leaf, then uplinks,
/// and last the single paths that none of those explains. `fabric` is settled.
std::vector<record::Finding> locate_faults(const Fabric& fabric);

/// The hosts that nobody hears, and the dead paths that those do not explain. `heard` has the hosts that had an
/// answer from some partner. If there are none, the finding has the severity `all_silent`. `own_names` has
/// each host's name for the port.
void add_unreachable(const std::vector<DeadPathRow>& dead, const std::set<std::string>& heard,
                     const std::string& nic, record::Severity all_silent,
                     std::vector<record::Finding>& findings,
                     const std::map<std::string, std::string>& own_names = {});

/// The hosts that move no bytes in one direction, with two partners or more. Removes the transfers that this
/// explains.
void add_dead_directions(std::vector<TransferRow>& transfers, std::vector<record::Finding>& findings);

/// The typical host's rate on one rail.
struct RailRate {
  std::string nic{};
  std::string memory{};
  double bytes_per_s = NAN;
  double line_bytes_per_s = NAN;
  bool rdma = false;
  /// The typical link's fastest flow, where the flows are few and short.
  double peak_bytes_per_s = NAN;
};

/// A rail that is slow on every node has no slow host, so it is set against the other rails and its line rate.
void add_slow_rails(const std::vector<RailRate>& rails, const Rules& rules,
                    std::vector<record::Finding>& findings);

}  // namespace stallmap::links
