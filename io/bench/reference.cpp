#include "io/data/reference.hpp"
#include "io/bench/bench.hpp"

namespace stallmap::bench {

void add_reference(record::Reference& reference) {
  data::add_reference(reference);
  // With -a CUFILE.
  record::add_gpu_work_reference(reference);
  reference.add_table<TestFileRow>("/probes/files/ranks");
  reference.add_table<PhaseRow>("/probes/{write,read}/ranks");
  reference.add_table<LatencyRow>("/probes/{write,read}/latency");
  reference.add_table<ProgressRow>("/probes/{write,read}/progress");
  reference.add_table<AccessSummaryRow>("/diagnosis/{write,read}");
  reference.add_table<AccessRow>("/diagnosis/repetitions");
  reference.add_table<NodeRateRow>("/diagnosis/node_rates");
  reference.add_table<RateOverTimeRow>("/diagnosis/over_time");
  reference.add_kinds({
      {"slow_storage", "warn", "These nodes read or wrote at under `slow_node` of the typical node's rate.",
       "Check their path to the storage. An unequal share of a busy server, or other jobs, could explain it "
       "too."},
      {"cpu_bound", "info",
       "The transfers used nearly all their CPU, so the storage may be faster than was measured.",
       "Try a larger `-t`, or more ranks or `--threads` on more cores."},
      {"cached_reads", "warn",
       "Memory served more than `most_cached` of the reads, so the rate is not the storage's.",
       "Use `--posix.odirect`, or `-C` so that another node reads."},
      {"cache_unproven", "warn",
       "The file was evicted from the page cache, but on this file system nothing proves that the reads were "
       "cold.",
       "Use `--posix.odirect`."},
      {"cached_writes", "warn", "The writes may have reached only the page cache.",
       "Use `-e` or `--posix.odirect` to time the storage."},
      {"sparse_file", "warn",
       "More than `most_holes` of the file takes no space. Holes and compressed data are read faster than the "
       "storage could deliver them.",
       "Read a file that was written in full, with data that does not compress."},
      {"not_gpudirect", "warn",
       "cuFile went through host memory, or is older than 1.15 and does not say which way it took.",
       "Check `nvidia-fs` and the file system with `gdscheck -p`."},
      {"data_unusable", "warn", "From a dry run: the real run would be refused, because of the test file.",
       "Correct `-o`, or do what the finding says."},
      {"too_large", "warn",
       "From a dry run: the real run would be refused, because its buffers need more memory than there is.",
       "Lower `-t`, `--threads` or `--queue-depth`."},
  });
}

}  // namespace stallmap::bench
