#include "prep/rows.hpp"

namespace stallmap::prep {

std::vector<record::Field<PrepSweepRow>> PrepSweepRow::fields() {
  return {
      {"threads", "count", "On each rank", &PrepSweepRow::threads},
      {"samples_per_s", "samples/s", "The number of ranks times the slowest rank's rate",
       &PrepSweepRow::samples_per_s},
      {"cpu_seconds_per_sample", "s", "On the median rank", &PrepSweepRow::cpu_seconds_per_sample},
      {"efficiency", "fraction", "The rate for each thread, over that of one thread",
       &PrepSweepRow::efficiency},
      {"share_of_demand", "fraction", "The rate over what the GPUs can take", &PrepSweepRow::share_of_demand},
  };
}

std::vector<record::Field<PrepNeedRow>> PrepNeedRow::fields() {
  return {
      {"cores_per_gpu", "count", "The GPU's rate times a sample's CPU time under full load",
       &PrepNeedRow::cores_per_gpu},
      {"threads", "count", "The fewest that kept up in the sweep; -1 if none did", &PrepNeedRow::threads},
      {"cores_available", "count", "What the median rank has", &PrepNeedRow::cores_available},
      {"extrapolated", "boolean", "Whether that is more than the sweep could try", &PrepNeedRow::extrapolated},
  };
}

}  // namespace stallmap::prep
