#include "io/bench/judge.hpp"
#include "io/bench/rows.hpp"

namespace stallmap::bench {

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                 record::Figures& figures) {
  const std::string settings = record::with_settings(
      record, {"api", "path", "block_bytes", "transfer_bytes", "file_per_rank", "random_offsets", "direct",
               "cache", "threads", "queue_depth", "fsync", "segments"});
  const auto add_rate = [&](const char* access, const char* gauge) {
    figures.add({gauge, "bytes_per_s"}, record::rows_of<AccessSummaryRow>(diagnosis, access),
                [&](const AccessSummaryRow& /*row*/, record::Figure& figure) {
                  figure.compared = {.kind = "storage", .name = access + settings};
                  figure.shown = {.subject = "Storage", .name = access, .units = "bytes/s"};
                });
  };
  add_rate(io_probe::kRead, "read_bytes_per_second");
  figures.add({"read_cached_ratio", "cached_fraction"}, diagnosis.table(io_probe::kRead));
  figures.add({"read_latency_p99_seconds", "latency_p99_seconds"}, diagnosis.table(io_probe::kRead));
  add_rate(io_probe::kWrite, "write_bytes_per_second");
  figures.add({"write_latency_p99_seconds", "latency_p99_seconds"}, diagnosis.table(io_probe::kWrite));
  figures.add({"node_storage_bytes_per_second", "bytes_per_s", {"host", "access"}},
              diagnosis.table("node_rates"));
}

}  // namespace stallmap::bench
