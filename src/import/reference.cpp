#include "attribution/reference.hpp"
#include "collectives/links/links.hpp"
#include "collectives/sweep/sweep.hpp"
#include "hang/reference.hpp"
#include "import/import.hpp"
#include "record/inventory_rows.hpp"
#include "watch/watch.hpp"

namespace stallmap::import {

void add_reference(record::Reference& reference) {
  reference.add_all_but(attribution::add_reference, {"slow_link"});
  hang::add_reference(reference);
  reference.add_only(watch::add_reference,
                     {"/probes/pipeline/", "/probes/job/trainers", "/probes/job/process_groups",
                      "/probes/job/collectives", "/probes/job/exchanges", "/diagnosis/judged",
                      "/diagnosis/apart", "/diagnosis/changes", "/diagnosis/causes"});
  reference.add_only(links::add_reference, {"/diagnosis/links", "slow_link", "slow_path", "uneven_fabric",
                                            "unreachable", "slow_rail"});
  reference.add_only(sweep::add_reference, {"/diagnosis/rows"});
  reference.add_table<ImportedTestRow>("/probes/imported/tests");
  reference.add_table<sweep::RateRow>("/probes/imported/rows");
  reference.add_table<record::FactRow>("/probes/imported/facts");
  reference.add_table<links::TransferRow>(
      "/probes/imported/transfers",
      "The rates of a table of pairs, each stored as what one second would carry");
  reference.add_table<PairNicRow>("/probes/imported/nics");
  reference.add_table<UnratedRow>("/probes/imported/unrated");
  reference.add_table<TraceRow>("/probes/imported/traces");
  reference.add_table<FileProblemRow>("/probes/imported/problems");
  reference.add_table<ImportedTestRow>("/diagnosis/tests");
  reference.add_table<TraceRow>("/diagnosis/traces");
  reference.add_table<BreakdownRow>("/diagnosis/breakdown");
  reference.add_kinds({
      {"crashed", "fail",
       "The log of nccl-tests reports an error or a time-out, or its launcher says that a process died.",
       "Run `stallmap check` on the hosts that it names, or `stallmap validate` on all of them."},
      {"unfinished", "fail",
       "A test in the log of nccl-tests began, but has neither its last size nor its footer.",
       "Check whether the job hung, ran out of time, or is still running."},
      {"wrong_data", "fail", "The log of nccl-tests reports wrong values.",
       "Run `stallmap collective` on the same nodes, which names the ranks."},
      {"below_minimum", "fail", "The log of nccl-tests says that the rate was under `NCCL_TESTS_MIN_BW`.",
       "Run `stallmap validate` on the same nodes to find the slow part."},
      {"unlike_runs", "warn", "One table in the log of nccl-tests is far slower than the best table like it.",
       "Check the node of that table, or repeat the test."},
      {"broken_rows", "warn", "Some rows of the log are cut off or garbled, and were left out.",
       "Keep other output out of the log."},
      {"not_comparable", "warn",
       "The log does not show its collective or its number of ranks, so it cannot serve as a baseline.",
       "Give `--collective` and `--ranks`."},
      {"no_rate", "warn or fail",
       "The table of pairs has cells with no rate. It fails a host or a port that has no rate with any "
       "partner.",
       "Check that host's port, and measure those pairs again."},
      {"repeated_pairs", "warn", "The table repeats a pair at a far different rate, and only its best counts.",
       "If the rows are of different ports, add a column named `nic`."},
      {"one_direction", "info", "The table has one rate for each pair, which was taken for both directions.",
       "Use `stallmap links` to measure each direction."},
      {"late_rank", "info", "In the traces, one rank came last in most steps, and the others waited for it.",
       "Read the verdict, which says why it was late."},
      {"launch_bound", "info",
       "In the traces, the GPU is idle for `launch_bound` of a step or more while the host runs operators and "
       "launches kernels.",
       "Try `torch.compile`, CUDA graphs or a larger batch. The profiler itself makes launches slower."},
      {"few_steps", "info",
       "The traces hold too few steps to show checkpoints, an epoch's start or a fault that comes and goes, or "
       "they mark no steps at all.",
       "Call the profiler's `step()` after each step. To see a whole run, use `stallmap watch`."},
      {"assumed_values", "info or warn",
       "The traces do not state the batch size, so it was taken from the first layer's input, or as one "
       "sample.",
       "Give `--batch-size`."},
      {"missing_ranks", "warn", "Some ranks have no trace or dump, so nothing clears them.",
       "Collect the files of all ranks in one folder."},
      {"unread_files", "warn",
       "Some files were not read, or only in part, because they are cut off, of another kind or too large.",
       "See `/probes/imported/problems` for each file's reason."},
  });
}

}  // namespace stallmap::import
