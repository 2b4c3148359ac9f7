#include "io/meta/judge.hpp"
#include "io/meta/rows.hpp"

namespace stallmap::meta {

void add_figures(const record::RunRecord& /*record*/, const record::Diagnosis& diagnosis,
                 record::Figures& figures) {
  figures.add({"metadata_operations_per_second", "ops_per_s", {"operation"}},
              record::rows_of<MetaRateRow>(diagnosis, "operations"),
              [](const MetaRateRow& row, record::Figure& figure) {
                if (row.operation.starts_with("File"))
                  figure.shown = {.subject = "Metadata", .name = row.operation, .units = "operations/s"};
              });
}

}  // namespace stallmap::meta
