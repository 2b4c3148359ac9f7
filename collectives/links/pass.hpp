#pragma once

#include <functional>

#include "collectives/links/pair_timing.hpp"
#include "collectives/links/reach.hpp"
#include "collectives/links/rows.hpp"
#include "session/session.hpp"

namespace stallmap::links {

/// One rail, from one kind of memory. All but `wire` and `group` is the same on every rank.
struct LinkPass {
  std::string memory;
  std::vector<RailPortRow> ports{};  ///< of the nodes that take part, in the order of the group
  std::vector<int> drivers{};        ///< their ranks
  std::vector<int> rounds{};
  Reach reach{};
  bool link_local = false;  ///< its ports are reached at their fe80:: addresses, which ARP cannot confuse
  std::string path{};
  transport::Group group{};
  std::unique_ptr<transport::Wire> wire{};  ///< null on a rank that takes no part

  [[nodiscard]] const RailPortRow& own() const { return ports.at(static_cast<std::size_t>(group.place)); }
  [[nodiscard]] const std::string& host(int place) const {
    return ports.at(static_cast<std::size_t>(place)).host;
  }
  [[nodiscard]] std::int64_t rail() const { return ports.front().rail; }
  [[nodiscard]] bool is_dead(int place, int other) const { return reach.is_dead(host(place), host(other)); }
  [[nodiscard]] world::Interface own_interface() const;
  [[nodiscard]] world::Endpoint own_address() const;
  /// Whether only the port's byte counters can show that the transfers took it. Slingshot's do not count RDMA.
  [[nodiscard]] bool needs_counters() const {
    return path != link_word::kVerbs && ports.front().fabric != "slingshot";
  }
};

/// Collective. Is told the pairs whose transfers were given up in a round.
using OnLoss = std::function<void(const std::vector<HostPair>&)>;

/// Collective. The pairs of those ranks that give their partner's place, and not -1.
std::vector<HostPair> gather_losses(world::World& world, const LinkPass& pass, int lost_partner);

/// Collective. Runs as many of the rounds as fit into `time`, but at least one, and stores each as it ends.
/// Then hosts that look slow are retested alone.
session::Result measure_pairs(session::Session& session, const LinkPass& pass, base::Seconds time,
                              TransferSize size, const OnLoss& on_loss);

/// Makes the library's all-reduce for some of the pass's drivers. Collective over the whole job.
using ConnectBackend = std::function<std::unique_ptr<transport::Backend>(const transport::Group&)>;
inline constexpr std::size_t kLeastLoadedNodes = 4;

/// Collective. A fifth of the nodes, and at least two, time round trips and all-reduces: first while the others
/// are idle, then while those send to each other flat out.
session::Result measure_under_load(world::World& world, const LinkPass& pass, base::Seconds time,
                                   base::Bytes capacity, const ConnectBackend& connect);

}  // namespace stallmap::links
