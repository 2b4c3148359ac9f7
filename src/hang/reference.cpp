#include "hang/reference.hpp"

#include "hang/rows.hpp"

namespace stallmap::hang {

void add_reference(record::Reference& reference) {
  reference.add_table<StillRow>("/probes/hang/ranks");
  reference.add_table<OpenCallRow>("/probes/hang/calls");
  reference.add_table<ProgressRow>("/probes/hang/progress");
  reference.add_table<MembersRow>("/probes/hang/groups");
  reference.add_table<OriginRow>("/diagnosis/hang");
  reference.add_kinds({
      {"hang", "fail",
       "The job stands still. The finding names the ranks that the others wait for, and the table `hang` has "
       "the cause: `stuck`, `dead`, `storage`, `mismatch`, `gpu`, `network` or `unknown`.",
       "Read the named rank's stack and log first. For `storage` look at the file system, for `gpu` at the "
       "Xids in `dmesg`, and for `network` run `stallmap links`."},
  });
}

}  // namespace stallmap::hang
