#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "world/world.hpp"

// Which pairs of a rail can reach each other, found by means that can be given up.
namespace stallmap::links {

struct LinkPass;

/// The lesser name comes first.
using HostPair = std::pair<std::string, std::string>;
inline HostPair pair_of(const std::string& one, const std::string& other) {
  return std::minmax(one, other);
}

/// What is known of a rail's paths. It is the same on every rank.
struct Reach {
  std::set<HostPair> silent;
  std::map<std::string, std::int64_t>
      answers;                     ///< by host: the partners that it has heard since it was last in doubt
  std::vector<HostPair> lost;      ///< each transfer that was given up
  std::set<std::string> left_out;  ///< nobody hears them, or their port cannot be driven
  std::set<HostPair> avoided;      ///< not to be tried, though nothing is known against the path

  [[nodiscard]] bool is_dead(const std::string& one, const std::string& other) const;
};

/// Collective. On plain Ethernet, each node asks its partners of those rounds for an echo, all at once over
/// UDP.
void ask_for_echoes(world::World& world, LinkPass& pass, const std::vector<int>& rounds);

/// Collective. Each node greets two others over the wire, and then the doubts are settled.
void greet_partners(world::World& world, LinkPass& pass);

/// Collective, after a transfer between each of those pairs was given up. Each tries again, and if that fails,
/// both its ends try others. So a dead port is told from a dead path, and both from a passing fault.
void settle_doubts(world::World& world, LinkPass& pass, const std::vector<HostPair>& lost);

}  // namespace stallmap::links
