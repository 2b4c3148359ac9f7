#include "io/bench/rows.hpp"

namespace stallmap::bench {

std::vector<record::Field<TestFileRow>> TestFileRow::fields() {
  return {
      {"rank", "", "MPI rank", &TestFileRow::rank},
      {"path", "", "The path that the rank opened", &TestFileRow::path},
      {"file_system", "", "The type of its file system", &TestFileRow::file_system},
      {"block_bytes", "bytes", "The transfer size that the file system prefers", &TestFileRow::block_bytes},
      {"stripe_count", "count",
       "The file's stripe count on Lustre and Ceph; of a progressive layout, the first component's",
       &TestFileRow::stripe_count},
      {"stripe_bytes", "bytes", "The file's stripe size on Lustre and Ceph", &TestFileRow::stripe_bytes},
  };
}

std::vector<record::Field<PhaseRow>> PhaseRow::fields() {
  return data::with_request_fields<PhaseRow>({
      {"iteration", "", "The repetition's number", &PhaseRow::iteration},
      {"rank", "", "MPI rank", &PhaseRow::rank},
      {"operations", "count", "Transfers made", &PhaseRow::operations},
      {"bytes", "bytes", "Bytes moved", &PhaseRow::bytes},
      {"open_seconds", "s", "Time to open the file", &PhaseRow::open_seconds},
      {"transfer_seconds", "s", "Time of all transfers, including those that catch up after a stonewall",
       &PhaseRow::transfer_seconds},
      {"close_seconds", "s", "Time to close the file, including the fsync of -e", &PhaseRow::close_seconds},
      {"stonewall_bytes", "bytes", "Bytes moved before the stonewall, if ranks then caught up; otherwise -1",
       &PhaseRow::stonewall_bytes},
      {"stonewall_seconds", "s", "Time until the stonewall", &PhaseRow::stonewall_seconds},
      {"cpu_seconds", "s", "The process's CPU time during the phase", &PhaseRow::cpu_seconds},
      {"kernel_bytes", "bytes", "Bytes that the kernel read from storage for the process during the phase",
       &PhaseRow::kernel_bytes},
      {"cached_fraction", "fraction",
       "Share of the whole job's reads that the page cache served; NaN if that cannot be proven",
       &PhaseRow::cached_fraction},
      {"hole_fraction", "fraction", "Share of the file that takes no space, as with holes or compression",
       &PhaseRow::hole_fraction},
      {"path", "", "How the data went: direct, buffered or s3; under cuFile direct, compatibility or unknown",
       &PhaseRow::path},
  });
}

std::vector<record::Field<LatencyRow>> LatencyRow::fields() {
  return {
      {"rank", "", "MPI rank", &LatencyRow::rank},
      {"from_seconds", "s", "The bin's lower edge", &LatencyRow::from_seconds},
      {"to_seconds", "s", "The bin's upper edge", &LatencyRow::to_seconds},
      {"operations", "count", "Transfers in the bin", &LatencyRow::operations},
  };
}

std::vector<record::Field<ProgressRow>> ProgressRow::fields() {
  return {
      {"iteration", "", "The repetition's number", &ProgressRow::iteration},
      {"rank", "", "MPI rank", &ProgressRow::rank},
      {"from_seconds", "s", "The interval's start, since the rank's transfers began",
       &ProgressRow::from_seconds},
      {"to_seconds", "s", "The interval's end", &ProgressRow::to_seconds},
      {"bytes", "bytes", "Bytes of the transfers that ended in the interval", &ProgressRow::bytes},
  };
}

std::vector<record::Field<AccessRow>> AccessRow::fields() {
  return {
      {"access", "", "The phase: write or read", &AccessRow::access},
      {"iteration", "", "The repetition's number", &AccessRow::iteration},
      {"bytes", "bytes", "Bytes moved by all ranks", &AccessRow::bytes},
      {"bytes_per_s", "bytes/s", "bytes divided by total_seconds", &AccessRow::bytes_per_s},
      {"ops_per_s", "1/s", "Transfers divided by transfer_seconds", &AccessRow::ops_per_s},
      {"latency_seconds", "s", "Mean time of a transfer on rank 0", &AccessRow::latency_seconds},
      {"open_seconds", "s", "The slowest rank's time to open the file", &AccessRow::open_seconds},
      {"transfer_seconds", "s", "The slowest rank's time for its transfers", &AccessRow::transfer_seconds},
      {"close_seconds", "s", "The slowest rank's time to close the file", &AccessRow::close_seconds},
      {"total_seconds", "s", "The slowest rank's time from the common start until it closed the file",
       &AccessRow::total_seconds},
      {"stonewall_bytes_per_s", "bytes/s", "The rate before the stonewall, if ranks then caught up",
       &AccessRow::stonewall_bytes_per_s},
      {"stonewall_seconds", "s", "Time until the stonewall", &AccessRow::stonewall_seconds},
      {"cached_fraction", "fraction",
       "Share of the reads that the page cache served; NaN if that cannot be proven",
       &AccessRow::cached_fraction},
  };
}

std::vector<record::Field<AccessSummaryRow>> AccessSummaryRow::fields() {
  return {
      {"bytes_per_s", "bytes/s", "Mean rate of the repetitions", &AccessSummaryRow::bytes_per_s},
      {"ops_per_s", "1/s", "Mean transfers a second of the repetitions", &AccessSummaryRow::ops_per_s},
      {"bytes", "bytes", "Bytes moved in all repetitions", &AccessSummaryRow::bytes},
      {"cached_fraction", "fraction",
       "Share of the reads that the page cache served: 0 under direct I/O, and NaN if that cannot be proven",
       &AccessSummaryRow::cached_fraction},
      {"latency_p50_seconds", "s", "Median time of a transfer, over all ranks",
       &AccessSummaryRow::latency_p50_seconds},
      {"latency_p99_seconds", "s", "99th percentile of a transfer's time, over all ranks",
       &AccessSummaryRow::latency_p99_seconds},
      {"latency_p999_seconds", "s", "99.9th percentile of a transfer's time, over all ranks",
       &AccessSummaryRow::latency_p999_seconds},
      {"latency_most_seconds", "s", "Time of the slowest transfer of any rank",
       &AccessSummaryRow::latency_most_seconds},
      {"cpu_ceiling_bytes_per_s", "bytes/s",
       "The rate at which the transfers would use all the CPU that they have",
       &AccessSummaryRow::cpu_ceiling_bytes_per_s},
      {"at_least", "boolean", "Whether the rate is near that ceiling, so that the storage may be faster",
       &AccessSummaryRow::at_least},
      {"path", "", "How the data went, as in the table ranks; mixed if the ranks differ",
       &AccessSummaryRow::path},
  };
}

std::vector<record::Field<NodeRateRow>> NodeRateRow::fields() {
  return {
      {"access", "", "The phase: write or read", &NodeRateRow::access},
      {"host", "", "Host name", &NodeRateRow::host},
      {"bytes_per_s", "bytes/s", "The rate of all the node's ranks together", &NodeRateRow::bytes_per_s},
      {"of_median", "ratio", "The node's rate for each rank, divided by the median node's",
       &NodeRateRow::of_median},
      {"cpu_share", "fraction", "Share of their CPU that the node's transfers used", &NodeRateRow::cpu_share},
  };
}

std::vector<record::Field<RateOverTimeRow>> RateOverTimeRow::fields() {
  return {
      {"access", "", "The phase: write or read", &RateOverTimeRow::access},
      {"from_seconds", "s", "The interval's start, since the transfers began", &RateOverTimeRow::from_seconds},
      {"to_seconds", "s", "The interval's end", &RateOverTimeRow::to_seconds},
      {"bytes_per_s", "bytes/s", "The rate of all ranks together", &RateOverTimeRow::bytes_per_s},
  };
}

}  // namespace stallmap::bench
