#include "io/bench/bench.hpp"
#include "io/meta/meta.hpp"
#include "io/meta/rows.hpp"

namespace stallmap::meta {

void add_reference(record::Reference& reference) {
  reference.add_table<bench::TestFileRow>("/probes/files/ranks", "The folder that each rank works in");
  reference.add_table<MetaRow>("/probes/meta/phases");
  reference.add_table<MetaRateRow>("/diagnosis/operations");
  reference.add_kinds({
      {"slow_storage", "warn", "These nodes took over `slow_node` times as long as the typical node.",
       "Check their path to the metadata server. Locks on a shared folder could explain it too, so try `-u`."},
      {"cached_metadata", "warn",
       "Each node looked at items that it had made itself, so its own cache may have answered.",
       "Use several nodes, and `-N 1`."},
      {"data_unusable", "warn", "From a dry run: the real run would be refused, because of the test folder.",
       "Correct `-d`, or do what the finding says."},
  });
}

}  // namespace stallmap::meta
