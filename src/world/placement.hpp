#pragma once

#include <string>
#include <vector>

#include "record/inventory_rows.hpp"
#include "record/record.hpp"
#include "world/world.hpp"

namespace stallmap::world {

/// Where this rank runs, and what it has there.
struct Placement {
  record::RankRow rank;
  record::NodeRow node;
  int nodes = 1;
  /// This rank's CPUs, where ranks that may run on the same ones take them in turn. It can be empty.
  std::vector<int> own_cpus{};
};

/// What one rank may use, before its neighbours are taken into account.
struct Claim {
  std::string host;
  std::vector<int> cpus;
  double cpu_quota = NAN;
  std::string quota_cgroup{};
};

/// A rank's part of its node.
struct Portion {
  int local_rank = 0;
  int local_ranks = 0;
  int job_cpus = 0;
  int nodes = 0;
  double cpu_allowance = 0;
  int turn = 0;  ///< its place among the ranks with exactly the same CPUs
  int turns = 1;
};

/// Divides each CPU among the ranks that may run on it, and each quota among the ranks under it. Ranks are on
/// one node when their host names are equal.
std::vector<Portion> share_out(const std::vector<Claim>& claims);

/// Collective. Also fills the nodes, ranks and ports of rank 0's record.
Placement find_placement(World& world, record::RunRecord& record);

}  // namespace stallmap::world
