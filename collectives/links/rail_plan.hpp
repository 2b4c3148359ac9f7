#pragma once

#include <string>
#include <vector>

#include "collectives/links/port_choice.hpp"
#include "collectives/links/rows.hpp"

// Which ports form each rail, and which rank drives each. These are pure functions.
namespace stallmap::links {

struct RailPlan {
  std::vector<RailPortRow> ports;  ///< one for each node on each rail, in the order of the rails
  std::string reason;              ///< for the choice
};

/// Ports are matched across nodes by their PCI address, since names shift when a card is missing. Nodes that
/// are built otherwise have theirs matched in order. On EFA and Slingshot, the ports of each GPU are one rail.
RailPlan plan_rails(const std::vector<NodeNics>& nodes, const std::vector<std::string>& named);

}  // namespace stallmap::links
