#pragma once

#include <functional>
#include <vector>

#include "validate/judge/flows.hpp"

namespace stallmap::validate {

struct Flow {
  std::size_t source = 0;
  std::size_t target = 0;
  double bytes = 0;
  const char* purpose = "";
};

/// What a rail test needs of the job, or of a model of one.
struct Bench {
  /// Runs flows at once. No node is in two of them.
  std::function<std::vector<FlowRow>(const std::vector<Flow>&)> run;
  std::function<bool(std::size_t, std::size_t)> is_dead;
  std::function<bool()> has_time;        ///< for hosts, uplinks, cabling and retests
  std::function<bool()> has_spare_time;  ///< for single paths
};

/// Tests one rail, and decides each round from those before it. Hosts, uplinks and cabling take a number of
/// rounds that does not grow with the job.
void test_rail(Fabric& fabric, const Bench& bench);

/// Only the hosts' links, for a rail whose switches have had their test.
void test_hosts(Fabric& fabric, const Bench& bench);

}  // namespace stallmap::validate
