#pragma once

#include <functional>

#include "world/control_line.hpp"
#include "world/reachability.hpp"

namespace stallmap::world {

/// What the ranks have told each other of their lines.
struct LineOffers {
  std::vector<std::string> contacts;  ///< by rank, packed
  std::vector<std::string>
      roots_nics;  ///< every rank must mark the same pairs as dead, so rank 0's names stand for all
};

/// The interfaces that can lead to another node, the best first.
std::vector<std::string> outward_names(const std::vector<Interface>& interfaces);

/// Collective. Tries each node's best addresses in turn, until every rank hears its neighbours in the tree.
/// Sets `paths.control_nic` if that comes about, and `paths.dead` either way. `share` is an all-gather.
void find_control_network(World& world, ControlLine& line, const LineOffers& offers, Reachability& paths,
                          const std::function<std::vector<std::string>(const std::string&)>& share);

}  // namespace stallmap::world
