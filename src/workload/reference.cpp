#include "workload/reference.hpp"

#include "record/skip_log.hpp"

namespace stallmap::workload {

void add_reference(record::Reference& reference) {
  reference.add_table<record::SkippedRow>("/probes/data/skipped");
  reference.add_kinds({
      {"assumed_values", "warn",
       "The workload left some settings open, so stallmap assumed the values that the finding lists.",
       "Give those options if you know better values."},
      {"ignored_keys", "info",
       "These keys of the workload file have no meaning for stallmap, and were ignored.",
       "Check that none of them matters to your job's rate."},
      {"skipped_files", "info or warn",
       "Some entries of the data folder were not used as samples. It counts them by reason, and warns if files "
       "are damaged.",
       "Look at the examples in `/probes/data/skipped`."},
      {"guessed_samples", "info or warn",
       "The files do not say what one sample is, so stallmap guessed. It warns if the verdict depends on the "
       "guess.",
       "Give `--format`, `--samples-per-file` or `--sequence-length`, as the finding says."},
      {"unlike_workload", "warn",
       "The samples in `--data` are larger or smaller than the workload's, by more than the factor "
       "`unlike_samples`.",
       "Check `--data` and `--samples-per-file`."},
      {"no_prep", "info",
       "The prep stage was `none`, which only makes batches. Whatever your loader decodes was not measured.",
       "Give `--prep` a stage like your loader's, or your own function."},
      {"tuned_prep", "info", "The prep stage was `image-fast`, which shows what a tuned loader could do.",
       "Use `--prep image` for the cost of a usual loader."},
      {"data_unusable", "warn",
       "From a dry run: the real run would be refused, because the data is missing or cannot be used.",
       "Correct `--data`, `--format` or `--prep`, as the finding says."},
  });
}

}  // namespace stallmap::workload
