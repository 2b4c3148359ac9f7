#include "stages/rows.hpp"

namespace stallmap::stages {

std::vector<record::Field<PrepRow>> PrepRow::fields() {
  return {
      {"rank", "", "MPI rank", &PrepRow::rank},
      {"threads", "count", "Prep threads", &PrepRow::threads},
      {"seconds", "s", "How long a thread ran, on average", &PrepRow::seconds},
      {"samples", "count", "Samples prepared", &PrepRow::samples},
      {"bytes", "bytes", "The stored size of those samples", &PrepRow::bytes},
      {"cpu_seconds", "s", "CPU time of the prep threads", &PrepRow::cpu_seconds},
      {"cpu_wait_seconds", "s", "Time that the threads were ready and had no CPU", &PrepRow::cpu_wait_seconds},
  };
}

}  // namespace stallmap::stages
