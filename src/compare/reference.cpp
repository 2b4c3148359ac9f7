#include "compare/compare.hpp"

namespace stallmap::compare {

void add_reference(record::Reference& reference) {
  reference.add_table<ChangeRow>("changes");
  reference.add_kinds({
      {"rate_fell", "fail", "One part's rate fell from its earlier value, by more than noise explains.",
       "Check the part that the finding names, and what was changed on its host. For a watched job, start from "
       "the changed settings and the new verdict."},
      {"fleet_fell", "fail",
       "The rate fell on `fleet_share` of the parts of one kind together, or on all links of one rail. No host "
       "is named.",
       "Look for a cause that they share, such as a driver, firmware or a switch."},
      {"drift", "warn",
       "Over `least_runs_for_drift` runs or more, the latest third is slower than the earliest.",
       "Plot the history, and check the part before it fails."},
      {"rate_rose", "info", "A watched job became faster, by more than noise explains.", "Nothing."},
      {"rates_missing", "warn or fail",
       "A host or a port has no rate, although it had one and others have. It only warns if no node has that "
       "rate, a test was left out, or a sweep ends at a smaller size.",
       "Run `stallmap report` on the new file to see why it was not measured."},
      {"new_run_failed", "fail",
       "The new run crashed, was killed or stopped, gave wrong data, or has a failure of its own.",
       "Run `stallmap report` on the new file."},
      {"new_warning", "warn or fail",
       "Only the new run has slow or unrated pairs, unlike runs or broken rows. It fails below half the usual "
       "rate.",
       "Run `stallmap report` on the new file."},
      {"not_comparable", "warn",
       "Some rates could not be compared, because the runs measured other things, or on other hardware.",
       "Repeat the new run with the old one's nodes, sizes and settings."},
      {"miscabled", "fail", "By the two runs' `--cabling` files, a cable has moved to another switch.",
       "Move it back, or make a new baseline if that was meant."},
      {"port_changed", "warn",
       "By the two runs' `--cabling` files, a cable has moved to another port of the same switch.",
       "Check that this was meant."},
      {"switch_changed", "warn",
       "A node is on another leaf of the topology, or a switch was renamed or replaced.",
       "Check that this was meant."},
      {"setting_changed", "warn",
       "A version, a setting, or an `NCCL_` or `UCX_` variable differs between the runs.",
       "If a rate fell too, suspect this change first."},
      {"gpu_swapped", "warn", "A GPU with another UUID is in that place.", "Check that this was meant."},
      {"nic_swapped", "warn", "A NIC with another GUID is in that place.", "Check that this was meant."},
      {"nodes_missing", "info or warn",
       "Some nodes of the earlier run are not in the new one. It is only `info` if `validate` has a folder as "
       "its baseline.",
       "Check whether they are down or drained."},
      {"nodes_added", "info",
       "Some nodes of the new run were not in the earlier one, and so have nothing to be compared with.",
       "Nothing."},
      {"unreadable_file", "warn", "A file in the folder of earlier runs could not be read, and was left out.",
       "Remove the file, or copy it again."},
  });
}

}  // namespace stallmap::compare
