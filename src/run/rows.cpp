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

std::vector<record::Field<LoopRow>> LoopRow::fields() {
  return {
      {"rank", "", "MPI rank", &LoopRow::rank},
      {"step", "", "Step number, from 0 after the warm-up", &LoopRow::step},
      {"work", "ratio", "Its compute over the workload's step time", &LoopRow::work},
      {"prep_work", "ratio", "The CPU time that the workload gives its samples, over the usual one",
       &LoopRow::prep_work},
      {"epochs", "count", "1 if an epoch began with it", &LoopRow::epochs},
      {"restart_cpu_seconds", "s", "Restarting the workers: on a CPU, or waiting for one",
       &LoopRow::restart_cpu_seconds},
      {"restart_other_seconds", "s", "The rest of that", &LoopRow::restart_other_seconds},
      {"handover_seconds", "s", "Taking the batch from its worker", &LoopRow::handover_seconds},
      {"host_seconds", "s", "The training loop's own code", &LoopRow::host_seconds},
      {"cpu_wait_seconds", "s", "The device waited because the training thread had no CPU",
       &LoopRow::cpu_wait_seconds},
      {"storage_seconds", "s", "Making the batch: blocked in its reads", &LoopRow::storage_seconds},
      {"queue_seconds", "s", "Making it: ready to run, with no CPU", &LoopRow::queue_seconds},
      {"blocked_seconds", "s", "Making it: blocked in anything else", &LoopRow::blocked_seconds},
  };
}

std::vector<record::Field<WatchedRow>> WatchedRow::fields() {
  return {
      {"file", "", "Its results", &WatchedRow::file},
      {"nodes", "", "Where it ran, as a Slurm host list", &WatchedRow::nodes},
      {"samples_per_s", "samples/s", "Its rate", &WatchedRow::samples_per_s},
      {"limiter", "", "Its limiter", &WatchedRow::limiter},
      {"hosts", "", "That limiter's hosts, as a Slurm host list", &WatchedRow::hosts},
      {"same_nodes", "boolean", "Whether this run has the same nodes, and as many ranks",
       &WatchedRow::same_nodes},
      {"reproduced", "boolean", "Whether it has the same limiter and hosts, at a like rate",
       &WatchedRow::reproduced},
      {"at_fault", "", "hardware, job, none or unknown", &WatchedRow::at_fault},
      {"text", "", "All that in words", &WatchedRow::text},
  };
}

std::vector<record::Field<CheckpointRow>> CheckpointRow::fields() {
  return data::with_request_fields<CheckpointRow>({
      {"rank", "", "MPI rank", &CheckpointRow::rank},
      {"checkpoint", "", "Its number, from 0", &CheckpointRow::checkpoint},
      {"bytes", "bytes", "The rank's part of it", &CheckpointRow::bytes},
      {"written_bytes", "bytes", "How much of that was written before the time or the space ran out",
       &CheckpointRow::written_bytes},
      {"seconds", "s", "To write and flush those", &CheckpointRow::seconds},
      {"pause_seconds", "s", "Until the last rank had finished", &CheckpointRow::pause_seconds},
      {"between_steps", "boolean", "Whether steps followed it", &CheckpointRow::between_steps},
  });
}

std::vector<record::Field<RestoreRow>> RestoreRow::fields() {
  return data::with_request_fields<RestoreRow>({
      {"rank", "", "MPI rank", &RestoreRow::rank},
      {"bytes", "bytes", "The rank's part of it", &RestoreRow::bytes},
      {"read_bytes", "bytes", "How much of that had been written, and was read before the time ran out",
       &RestoreRow::read_bytes},
      {"seconds", "s", "To read those", &RestoreRow::seconds},
      {"cached_fraction", "fraction", "Share of them that this node's cache served; NaN if unprovable",
       &RestoreRow::cached_fraction},
  });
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
      {"restore_seconds", "s", "Until every writer has read its part back",
       &CheckpointCostRow::restore_seconds},
      {"restore_bytes_per_s", "bytes/s", "The rate of that", &CheckpointCostRow::restore_bytes_per_s},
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
