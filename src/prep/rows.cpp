#include "prep/rows.hpp"

namespace stallmap::prep {

std::vector<record::Field<PrepSweepRow>> PrepSweepRow::fields() {
  return {
      {"threads", "count", "Prep threads on each rank", &PrepSweepRow::threads},
      {"samples_per_s", "samples/s", "The number of ranks times the slowest rank's rate",
       &PrepSweepRow::samples_per_s},
      {"cpu_seconds_per_sample", "s", "A sample's CPU time on the median rank",
       &PrepSweepRow::cpu_seconds_per_sample},
      {"efficiency", "fraction", "The rate of each thread, divided by the rate of one thread alone",
       &PrepSweepRow::efficiency},
      {"share_of_demand", "fraction", "The rate, divided by the rate that the GPUs can take",
       &PrepSweepRow::share_of_demand},
  };
}

std::vector<record::Field<PrepNeedRow>> PrepNeedRow::fields() {
  return {
      {"cores_per_gpu", "count",
       "Hardware threads that one GPU needs: its rate times a sample's CPU time under full load",
       &PrepNeedRow::cores_per_gpu},
      {"threads", "count", "The fewest threads that kept up with a GPU in the sweep; -1 if none did",
       &PrepNeedRow::threads},
      {"cores_available", "count", "Hardware threads that the median rank has", &PrepNeedRow::cores_available},
      {"extrapolated", "boolean", "Whether the need is more than the sweep could try",
       &PrepNeedRow::extrapolated},
  };
}

}  // namespace stallmap::prep
