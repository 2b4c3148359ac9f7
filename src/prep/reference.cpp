#include "workload/reference.hpp"
#include "prep/prep.hpp"
#include "prep/rows.hpp"
#include "stages/rows.hpp"

namespace stallmap::prep {

void add_reference(record::Reference& reference) {
  workload::add_reference(reference);
  reference.add_table<stages::PrepRow>(
      "/probes/prep_sweep/ranks",
      "What each rank prepared at each thread count, from the same samples in memory");
  reference.add_table<PrepSweepRow>("/diagnosis/sweep");
  reference.add_table<PrepNeedRow>("/diagnosis/need");
  reference.add_kinds({
      {"slow_cpu", "warn",
       "On these hosts a sample takes over `slow_host` times the typical host's CPU time, both with the fewest "
       "threads and with the most.",
       "Check their CPU clocks, power limits and cooling."},
      {"prep_waits", "warn",
       "The prep threads used under `least_cpu_use` of their CPUs. They wait for something, or other work took "
       "the CPUs.",
       "Give more `--prep-threads` than there are cores, or look for other processes on the node."},
  });
}

}  // namespace stallmap::prep
