#include "run/rows.hpp"

namespace stallmap::run {

std::vector<record::Field<LinkRow>> LinkRow::fields() {
  return {
      {"rank", "", "MPI rank", &LinkRow::rank},
      {"partner", "", "The other rank", &LinkRow::partner},
      {"repeat", "", "Which of the pair's exchanges", &LinkRow::repeat},
      {"bytes", "bytes", "Sent, and as many received", &LinkRow::bytes},
      {"seconds", "s", "Until both were done on this rank", &LinkRow::seconds},
  };
}

std::vector<record::Field<CheckpointRow>> CheckpointRow::fields() {
  return {
      {"rank", "", "MPI rank", &CheckpointRow::rank},
      {"checkpoint", "", "Its number, from 0", &CheckpointRow::checkpoint},
      {"bytes", "bytes", "The rank's part of it", &CheckpointRow::bytes},
      {"written_bytes", "bytes", "How much of that was written before the time or the space ran out",
       &CheckpointRow::written_bytes},
      {"seconds", "s", "To write and flush those", &CheckpointRow::seconds},
      {"pause_seconds", "s", "Until the last rank had finished", &CheckpointRow::pause_seconds},
      {"between_steps", "boolean", "Whether steps followed it", &CheckpointRow::between_steps},
  };
}

std::vector<record::Field<CheckpointCostRow>> CheckpointCostRow::fields() {
  return {
      {"bytes", "bytes", "Of one checkpoint, over all ranks", &CheckpointCostRow::bytes},
      {"every_steps", "count", "Steps from one to the next", &CheckpointCostRow::every_steps},
      {"pause_seconds", "s", "For one", &CheckpointCostRow::pause_seconds},
      {"share", "fraction", "Of the job's time", &CheckpointCostRow::share},
      {"bytes_per_s", "bytes/s", "The rate at which it was written", &CheckpointCostRow::bytes_per_s},
      {"extrapolated", "boolean", "Whether only a part was written, and the pause is scaled up from that",
       &CheckpointCostRow::extrapolated},
  };
}

std::vector<record::Field<UtilisationRow>> UtilisationRow::fields() {
  return {
      {"fraction", "fraction",
       "Compute time over running time, without the warm-up and checkpoints; the mean over ranks",
       &UtilisationRow::fraction},
      {"required", "fraction", "What the workload asks for; NaN if it sets nothing", &UtilisationRow::required},
  };
}

}  // namespace stallmap::run
