#include "workload/reference.hpp"
#include "io/dataset/dataset.hpp"
#include "io/dataset/rows.hpp"

namespace stallmap::dataset {

void add_reference(record::Reference& reference) {
  reference.add_only(workload::add_reference, {"assumed_values", "ignored_keys", "data_unusable"});
  reference.add_table<DatasetRow>("/probes/dataset/ranks");
  reference.add_table<DatasetTotalRow>("/diagnosis/dataset");
  reference.add_kinds({
      {"incomplete", "fail", "The data set is not whole yet, so `run` will refuse it.",
       "Give the same command again. It goes on where this one stopped."},
      {"too_large", "warn",
       "From a dry run: the real run would be refused, because it needs more memory or disk space than there "
       "is.",
       "Ask for more, or make the sizes smaller."},
  });
}

}  // namespace stallmap::dataset
