#pragma once

#include <set>
#include <string>
#include <vector>

#include "record/inventory_rows.hpp"
#include "world/exchange.hpp"

namespace stallmap::world {

class World;

/// Up to here every pair is checked. Beyond, the kernel's table of neighbours would overflow.
inline constexpr std::size_t kMostNodesForAllEchoes = 256;

/// The paths between nodes that MPI must not use. It is the same on every rank.
struct Reachability {
  std::vector<std::string> hosts;  ///< by rank; empty if there was no check
  std::vector<record::SilentPairRow> silent;
  std::set<std::pair<std::string, std::string>> dead;  ///< each pair both ways
  double coverage = 0;
  bool beside_mpi = false;  ///< whether the addresses were shared without MPI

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
/// one.
Reachability check_reachability(World& world);

}  // namespace stallmap::world
