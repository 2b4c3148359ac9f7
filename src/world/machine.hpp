#pragma once

#include <string>
#include <vector>

#include "record/inventory_rows.hpp"

namespace stallmap::world {

/// What a rank can see of its node by itself.
struct Machine {
  record::NodeRow node;     ///< without the job's counts and limits
  record::RankRow binding;  ///< cpu_list, cores and numa_node
  std::vector<int> cpus;    ///< the hardware threads that this rank may run on
};

/// Asks hwloc.
Machine inspect_machine();

struct CpuPlace {
  int cpu = 0;
  int numa_node = 0;
  std::size_t cache_bytes = 0;    ///< its last cache; 0 if unknown
  std::size_t cache_sharers = 1;  ///< the hardware threads below that cache
};
std::vector<CpuPlace> locate_cpus(const std::vector<int>& cpus);

/// Throws a MeasurementError if the thread may not run there.
void bind_this_thread(const std::vector<int>& cpus);

/// Asks the kernel to run this thread as soon as its sleeps end, even if prep threads fill the cores. Its share
/// of the CPU stays the same.
void wake_promptly();

}  // namespace stallmap::world
