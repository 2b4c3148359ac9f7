#include "io/data/rows.hpp"

namespace stallmap::data {

std::vector<record::Field<FetchRow>> FetchRow::fields() {
  return with_request_fields<FetchRow>({
      {"rank", "", "MPI rank", &FetchRow::rank},
      {"threads", "count", "Reading threads", &FetchRow::threads},
      {"seconds", "s", "Time until the last thread had ended", &FetchRow::seconds},
      {"files", "count", "Samples read, each a file or a part of one", &FetchRow::files},
      {"file_bytes", "bytes", "The whole size of those samples", &FetchRow::file_bytes},
      {"bytes", "bytes", "Bytes read; the end of the probe can cut a file short", &FetchRow::bytes},
      {"cpu_seconds", "s", "CPU time of the reading threads", &FetchRow::cpu_seconds},
      {"paced_seconds", "s", "How long a thread held back to spare shared storage", &FetchRow::paced_seconds},
      {"method", "", "How the page cache was avoided, or not: direct, evict, mixed, cached, memory or s3",
       &FetchRow::method},
      {"kernel_bytes", "bytes", "Bytes read from storage, by the kernel's count; -1 if unknown",
       &FetchRow::kernel_bytes},
      {"cached_fraction", "fraction", "Share of the bytes that the page cache served; NaN if unprovable",
       &FetchRow::cached_fraction},
      {"read_seconds", "s", "Time spent on the files, summed over threads", &FetchRow::read_seconds},
      {"open_seconds", "s", "The part of read_seconds that went to opening files", &FetchRow::open_seconds},
      {"cpu_wait_seconds", "s", "Time that the threads were ready and had no CPU; NaN if unknown",
       &FetchRow::cpu_wait_seconds},
      {"engine", "", "What made the reads, such as posix or uring", &FetchRow::engine},
  });
}

}  // namespace stallmap::data
