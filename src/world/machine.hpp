#pragma once

#include <string>
#include <vector>

#include "core/inventory_rows.hpp"

namespace stallmap::world {

/// What a rank can see of its node by itself.
struct Machine {
  core::NodeRow node;     ///< without the job's counts and limits
  core::RankRow binding;  ///< cpu_list, cores and numa_node
  std::vector<int> cpus;  ///< the hardware threads that this rank may run on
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

/// The ports under `sysfs`/class, without their host. `slurm_leaf` is given to a port only if it is the
/// node's only one: Slurm names one switch for a node, but each rail has its own.
std::vector<core::PortRow> list_ports(const std::string& sysfs, const std::string& slurm_leaf);

/// The leaf switch in SLURM_TOPOLOGY_ADDR. Empty if there is none, or if a dot in a name makes it ambiguous.
std::string leaf_switch(const std::string& address, const std::string& pattern);

}  // namespace stallmap::world
