#pragma once

#include <set>
#include <string>
#include <vector>

#include "record/inventory_rows.hpp"
#include "world/exchange.hpp"

namespace stallmap::world {

class World;

/// Up to here every pair is checked, on as many interfaces as kMostNeighbours allows.
inline constexpr std::size_t kMostNodesForAllEchoes = 256;

/// The paths between nodes that do not work. It is the same on every rank.
struct Reachability {
  std::vector<std::string> hosts;  ///< by rank; empty if there was no check
  std::vector<record::SilentPairRow> silent;
  std::set<std::pair<std::string, std::string>> dead;  ///< for the job's own messages; each pair both ways
  double coverage = 0;
  bool beside_mpi = false;  ///< whether the addresses were shared without MPI

  std::string control_nic;  ///< this node's interface for the job's own messages; empty if MPI carries them

  [[nodiscard]] bool is_dead(int rank, int other) const {
    return !dead.empty() &&
           dead.contains({hosts.at(static_cast<std::size_t>(rank)), hosts.at(static_cast<std::size_t>(other))});
  }
  /// Route::balanced(), with another parent for each rank that cannot reach its own.
  [[nodiscard]] Route route(int rank) const;
  /// A rank that reaches both, or -1.
  [[nodiscard]] int relay(int rank, int other) const;
};

/// Collective, before any other message. One rank on each node asks all others for an echo over UDP, on every
/// interface at once. A node that nobody hears on an interface does not count, since MPI may not be using that
/// one. Then the ranks try their best interfaces in turn, and `messenger` gets a line on the first that works.
Reachability check_reachability(World& world, Messenger& messenger);

}  // namespace stallmap::world
