#include "prep/judge.hpp"
#include "prep/rows.hpp"

namespace stallmap::prep {

void add_figures(const record::RunRecord& /*record*/, const record::Diagnosis& diagnosis,
                 record::Figures& figures) {
  const double best = diagnosis.alone[record::Resource::cpu].samples_per_s;
  figures.add({"prep_samples_per_second", "samples_per_s", {"threads"}},
              record::rows_of<PrepSweepRow>(diagnosis, "sweep"),
              [&](const PrepSweepRow& row, record::Figure& figure) {
                if (row.samples_per_s == best)
                  figure.shown = {.subject = "Prep", .name = "at its best", .units = "samples/s"};
              });
}

}  // namespace stallmap::prep
