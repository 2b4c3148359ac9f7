#pragma once

#include <functional>

#include "collectives/pair_timing.hpp"
#include "collectives/reach.hpp"
#include "core/link_rows.hpp"
#include "probe/session.hpp"

namespace stallmap::collectives {

/// One rail, from one kind of memory. All but `wire` and `group` is the same on every rank.
struct LinkPass {
  std::string memory;
  std::vector<core::RailPortRow> ports{};  ///< of the nodes that take part, in the order of the group
  std::vector<int> drivers{};              ///< their ranks
  std::vector<int> rounds{};
  DeadPairs dead{};
  std::string path{};
  Group group{};
  std::unique_ptr<Wire> wire{};  ///< null on a rank that takes no part

  [[nodiscard]] const core::RailPortRow& own() const { return ports.at(static_cast<std::size_t>(group.place)); }
  [[nodiscard]] bool is_dead(int place, int other) const;
};

/// Collective. Runs as many of the rounds as fit into `time`, but at least one, and stores each as it ends.
/// Then hosts that look slow are retested alone.
probe::Result measure_pairs(probe::Session& session, const LinkPass& pass, core::Seconds time,
                            TransferSize size);

/// Makes the library's all-reduce for some of the pass's drivers. Collective over the whole job.
using ConnectBackend = std::function<std::unique_ptr<Backend>(const Group&)>;
inline constexpr std::size_t kLeastLoadedNodes = 4;

/// Collective. A fifth of the nodes, and at least two, time round trips and all-reduces: first while the others
/// are idle, then while those send to each other flat out.
probe::Result measure_under_load(world::World& world, const LinkPass& pass, core::Seconds time,
                                 core::Bytes capacity, const ConnectBackend& connect);

}  // namespace stallmap::collectives
