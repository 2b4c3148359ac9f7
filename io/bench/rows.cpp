#include "io/bench/rows.hpp"

namespace stallmap::bench {

std::vector<record::Field<TestFileRow>> TestFileRow::fields() {
  return {
      {"rank", "", "MPI rank", &TestFileRow::rank},
      {"path", "", "As it was opened", &TestFileRow::path},
      {"file_system", "", "Its type", &TestFileRow::file_system},
      {"block_bytes", "bytes", "The transfer size that the file system prefers", &TestFileRow::block_bytes},
      {"stripe_count", "count", "On Lustre and Ceph; of the first component of a progressive layout",
       &TestFileRow::stripe_count},
      {"stripe_bytes", "bytes", "The same", &TestFileRow::stripe_bytes},
  };
}

std::vector<record::Field<PhaseRow>> PhaseRow::fields() {
  return data::with_request_fields<PhaseRow>({
      {"iteration", "", "The repetition", &PhaseRow::iteration},
      {"rank", "", "MPI rank", &PhaseRow::rank},
      {"operations", "count", "Transfers", &PhaseRow::operations},
      {"bytes", "bytes", "Moved", &PhaseRow::bytes},
      {"open_seconds", "s", "Opening the file", &PhaseRow::open_seconds},
      {"transfer_seconds", "s", "All transfers, with the wear-out", &PhaseRow::transfer_seconds},
      {"close_seconds", "s", "Closing it, with the fsync of -e", &PhaseRow::close_seconds},
      {"stonewall_bytes", "bytes", "Moved before the wear-out; -1 if there was none",
       &PhaseRow::stonewall_bytes},
      {"stonewall_seconds", "s", "Until then", &PhaseRow::stonewall_seconds},
      {"cpu_seconds", "s", "The process's CPU time meanwhile", &PhaseRow::cpu_seconds},
      {"kernel_bytes", "bytes", "What the kernel read from storage for the process meanwhile",
       &PhaseRow::kernel_bytes},
      {"cached_fraction", "fraction", "Of the whole job's reads; NaN if that cannot be proven",
       &PhaseRow::cached_fraction},
      {"hole_fraction", "fraction", "Of the file that it read", &PhaseRow::hole_fraction},
      {"path", "", "direct, buffered or s3; under cuFile direct, compatibility or unknown", &PhaseRow::path},
  });
}

std::vector<record::Field<LatencyRow>> LatencyRow::fields() {
  return {
      {"rank", "", "MPI rank", &LatencyRow::rank},
      {"from_seconds", "s", "The bin's lower edge", &LatencyRow::from_seconds},
      {"to_seconds", "s", "Its upper edge", &LatencyRow::to_seconds},
      {"operations", "count", "Transfers in it", &LatencyRow::operations},
  };
}

std::vector<record::Field<ProgressRow>> ProgressRow::fields() {
  return {
      {"iteration", "", "The repetition", &ProgressRow::iteration},
      {"rank", "", "MPI rank", &ProgressRow::rank},
      {"from_seconds", "s", "Since its transfers began", &ProgressRow::from_seconds},
      {"to_seconds", "s", "The interval's end", &ProgressRow::to_seconds},
      {"bytes", "bytes", "Of the transfers that ended in it", &ProgressRow::bytes},
  };
}

std::vector<record::Field<AccessRow>> AccessRow::fields() {
  return {
      {"access", "", "write or read", &AccessRow::access},
      {"iteration", "", "The repetition", &AccessRow::iteration},
      {"bytes", "bytes", "Moved by all ranks", &AccessRow::bytes},
      {"bytes_per_s", "bytes/s", "bytes over total_seconds", &AccessRow::bytes_per_s},
      {"ops_per_s", "1/s", "Transfers over transfer_seconds", &AccessRow::ops_per_s},
      {"latency_seconds", "s", "Rank 0's mean", &AccessRow::latency_seconds},
      {"open_seconds", "s", "The slowest rank's", &AccessRow::open_seconds},
      {"transfer_seconds", "s", "The slowest rank's", &AccessRow::transfer_seconds},
      {"close_seconds", "s", "The slowest rank's", &AccessRow::close_seconds},
      {"total_seconds", "s", "The slowest rank's, from the common start to its close",
       &AccessRow::total_seconds},
      {"stonewall_bytes_per_s", "bytes/s", "Before the wear-out", &AccessRow::stonewall_bytes_per_s},
      {"stonewall_seconds", "s", "Until the wear-out", &AccessRow::stonewall_seconds},
      {"cached_fraction", "fraction", "Of a read; NaN if that cannot be proven", &AccessRow::cached_fraction},
  };
}

std::vector<record::Field<AccessSummaryRow>> AccessSummaryRow::fields() {
  return {
      {"bytes_per_s", "bytes/s", "The mean of the repetitions", &AccessSummaryRow::bytes_per_s},
      {"ops_per_s", "1/s", "The mean of the repetitions", &AccessSummaryRow::ops_per_s},
      {"bytes", "bytes", "Moved in all of them", &AccessSummaryRow::bytes},
      {"cached_fraction", "fraction",
       "Served by the page cache: 0 under direct I/O, NaN if that cannot be proven",
       &AccessSummaryRow::cached_fraction},
      {"latency_p50_seconds", "s", "Of all ranks' transfers", &AccessSummaryRow::latency_p50_seconds},
      {"latency_p99_seconds", "s", "Of all ranks' transfers", &AccessSummaryRow::latency_p99_seconds},
      {"latency_p999_seconds", "s", "Of all ranks' transfers", &AccessSummaryRow::latency_p999_seconds},
      {"latency_most_seconds", "s", "Of all ranks' transfers", &AccessSummaryRow::latency_most_seconds},
      {"cpu_ceiling_bytes_per_s", "bytes/s",
       "The rate at which the transfers would use all the CPU that they have",
       &AccessSummaryRow::cpu_ceiling_bytes_per_s},
      {"at_least", "boolean", "Whether the rate is near that ceiling, so that the storage may be faster",
       &AccessSummaryRow::at_least},
      {"path", "", "As in the ranks' rows; mixed if they differ", &AccessSummaryRow::path},
  };
}

std::vector<record::Field<NodeRateRow>> NodeRateRow::fields() {
  return {
      {"access", "", "write or read", &NodeRateRow::access},
      {"host", "", "Host name", &NodeRateRow::host},
      {"bytes_per_s", "bytes/s", "Of all its ranks together", &NodeRateRow::bytes_per_s},
      {"of_median", "ratio", "Its rate for a rank, over the median node's", &NodeRateRow::of_median},
      {"cpu_share", "fraction", "Of the CPU that its transfers could use", &NodeRateRow::cpu_share},
  };
}

std::vector<record::Field<RateOverTimeRow>> RateOverTimeRow::fields() {
  return {
      {"access", "", "write or read", &RateOverTimeRow::access},
      {"from_seconds", "s", "Since the transfers began", &RateOverTimeRow::from_seconds},
      {"to_seconds", "s", "The interval's end", &RateOverTimeRow::to_seconds},
      {"bytes_per_s", "bytes/s", "Of all ranks together", &RateOverTimeRow::bytes_per_s},
  };
}

}  // namespace stallmap::bench
