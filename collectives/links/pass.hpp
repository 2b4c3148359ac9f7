#pragma once

#include <functional>

#include "collectives/links/pair_timing.hpp"
#include "collectives/links/rails.hpp"
#include "collectives/links/rows.hpp"
#include "session/session.hpp"

namespace stallmap::links {

/// One rail, from one kind of memory. All but `wire` and `group` is the same on every rank.
struct LinkPass {
  std::string memory;
  std::vector<RailPortRow> ports{};  ///< of the nodes that take part, in the order of the group
  std::vector<int> drivers{};        ///< their ranks
  std::vector<int> rounds{};
  DeadPairs dead{};
  std::string path{};
  transport::Group group{};
  std::unique_ptr<transport::Wire> wire{};  ///< null on a rank that takes no part

  [[nodiscard]] const RailPortRow& own() const { return ports.at(static_cast<std::size_t>(group.place)); }
  [[nodiscard]] bool is_dead(int place, int other) const;
};

/// Collective. Runs as many of the rounds as fit into `time`, but at least one, and stores each as it ends.
/// Then hosts that look slow are retested alone.
session::Result measure_pairs(session::Session& session, const LinkPass& pass, base::Seconds time,
                              TransferSize size);

/// Makes the library's all-reduce for some of the pass's drivers. Collective over the whole job.
using ConnectBackend = std::function<std::unique_ptr<transport::Backend>(const transport::Group&)>;
inline constexpr std::size_t kLeastLoadedNodes = 4;

/// Collective. A fifth of the nodes, and at least two, time round trips and all-reduces: first while the others
/// are idle, then while those send to each other flat out.
session::Result measure_under_load(world::World& world, const LinkPass& pass, base::Seconds time,
                                   base::Bytes capacity, const ConnectBackend& connect);

}  // namespace stallmap::links
