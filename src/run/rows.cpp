#include "run/rows.hpp"

namespace stallmap::run {

std::vector<record::Field<LinkRow>> LinkRow::fields() {
  return {
      {"rank", "", "MPI rank", &LinkRow::rank},
      {"partner", "", "The other rank", &LinkRow::partner},
      {"repeat", "", "The number of the pair's exchange", &LinkRow::repeat},
      {"bytes", "bytes", "Bytes sent; as many were received", &LinkRow::bytes},
      {"seconds", "s", "Time until this rank had both sent and received", &LinkRow::seconds},
  };
}

std::vector<record::Field<LoopRow>> LoopRow::fields() {
  return {
      {"rank", "", "MPI rank", &LoopRow::rank},
      {"step", "", "Step number, from 0 after the warm-up", &LoopRow::step},
      {"work", "ratio", "The step's compute, divided by the workload's step time", &LoopRow::work},
      {"prep_work", "ratio",
       "The CPU time that the workload gives this rank's samples, divided by the usual one",
       &LoopRow::prep_work},
      {"epochs", "count", "1 if an epoch began with this step", &LoopRow::epochs},
      {"restart_cpu_seconds", "s", "Time on a CPU, or waiting for one, in restarting the workers",
       &LoopRow::restart_cpu_seconds},
      {"restart_other_seconds", "s", "The rest of the time in restarting the workers",
       &LoopRow::restart_other_seconds},
      {"handover_seconds", "s", "Taking the batch from its worker", &LoopRow::handover_seconds},
      {"host_seconds", "s", "The training loop's own code", &LoopRow::host_seconds},
      {"cpu_wait_seconds", "s", "The device waited because the training thread had no CPU",
       &LoopRow::cpu_wait_seconds},
      {"storage_seconds", "s", "Time that making the batch was blocked in reads", &LoopRow::storage_seconds},
      {"queue_seconds", "s", "Time that making the batch waited for a CPU", &LoopRow::queue_seconds},
      {"blocked_seconds", "s", "Time that making the batch was blocked in anything else",
       &LoopRow::blocked_seconds},
  };
}

std::vector<record::Field<WatchedRow>> WatchedRow::fields() {
  return {
      {"file", "", "The watched job's results file", &WatchedRow::file},
      {"nodes", "", "Where the watched job ran, as a Slurm host list", &WatchedRow::nodes},
      {"samples_per_s", "samples/s", "The watched job's rate", &WatchedRow::samples_per_s},
      {"limiter", "", "What limited the watched job", &WatchedRow::limiter},
      {"hosts", "", "That limiter's hosts, as a Slurm host list", &WatchedRow::hosts},
      {"same_nodes", "boolean", "Whether this run has the same nodes, and as many ranks",
       &WatchedRow::same_nodes},
      {"reproduced", "boolean", "Whether this run has the same limiter and hosts, at a like rate",
       &WatchedRow::reproduced},
      {"at_fault", "", "What the watched job's stall is due to: hardware, job, none or unknown",
       &WatchedRow::at_fault},
      {"text", "", "The comparison in words", &WatchedRow::text},
  };
}

std::vector<record::Field<CheckpointRow>> CheckpointRow::fields() {
  return data::with_request_fields<CheckpointRow>({
      {"rank", "", "MPI rank", &CheckpointRow::rank},
      {"checkpoint", "", "The checkpoint's number, from 0", &CheckpointRow::checkpoint},
      {"bytes", "bytes", "Size of the rank's part", &CheckpointRow::bytes},
      {"written_bytes", "bytes", "Bytes written before the time or the space ran out",
       &CheckpointRow::written_bytes},
      {"seconds", "s", "Time to write and flush those bytes", &CheckpointRow::seconds},
      {"pause_seconds", "s", "Time until the last rank had finished", &CheckpointRow::pause_seconds},
      {"between_steps", "boolean", "Whether steps followed it", &CheckpointRow::between_steps},
  });
}

std::vector<record::Field<RestoreRow>> RestoreRow::fields() {
  return data::with_request_fields<RestoreRow>({
      {"rank", "", "MPI rank", &RestoreRow::rank},
      {"bytes", "bytes", "Size of the rank's part", &RestoreRow::bytes},
      {"read_bytes", "bytes", "Bytes that had been written, and were read back before the time ran out",
       &RestoreRow::read_bytes},
      {"seconds", "s", "Time to read those bytes", &RestoreRow::seconds},
      {"cached_fraction", "fraction", "Share of those bytes that this node's cache served; NaN if unprovable",
       &RestoreRow::cached_fraction},
  });
}

std::vector<record::Field<CheckpointCostRow>> CheckpointCostRow::fields() {
  return {
      {"bytes", "bytes", "Size of one checkpoint, over all ranks", &CheckpointCostRow::bytes},
      {"every_steps", "count", "Steps from one checkpoint to the next", &CheckpointCostRow::every_steps},
      {"pause_seconds", "s", "The job's pause for one checkpoint", &CheckpointCostRow::pause_seconds},
      {"share", "fraction", "Share of the job's time in those pauses", &CheckpointCostRow::share},
      {"bytes_per_s", "bytes/s", "The rate at which it was written", &CheckpointCostRow::bytes_per_s},
      {"extrapolated", "boolean", "Whether only a part was written, and the pause is scaled up from that",
       &CheckpointCostRow::extrapolated},
      {"restore_seconds", "s", "Time until every writer has read its part back",
       &CheckpointCostRow::restore_seconds},
      {"restore_bytes_per_s", "bytes/s", "The rate at which it was read back",
       &CheckpointCostRow::restore_bytes_per_s},
  };
}

std::vector<record::Field<UtilisationRow>> UtilisationRow::fields() {
  return {
      {"fraction", "fraction",
       "Compute time divided by running time, without the warm-up and checkpoints; the mean over ranks",
       &UtilisationRow::fraction},
      {"required", "fraction", "The utilisation that the workload asks for; NaN if it sets none",
       &UtilisationRow::required},
  };
}

}  // namespace stallmap::run
