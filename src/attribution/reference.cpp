#include "attribution/reference.hpp"

#include "attribution/rows.hpp"

namespace stallmap::attribution {

void add_reference(record::Reference& reference) {
  record::add_verdict_reference(reference);
  reference.add_table<NodeShareRow>("/diagnosis/node_shares");
  reference.add_table<ScenarioRow>("/diagnosis/what_if_curves",
                                   "The job's predicted rate with each resource from 1 to 4 times as fast");
  reference.add_table<ParallelismRow>("/diagnosis/parallelism");
  reference.add_table<StageRow>("/diagnosis/stages");
  reference.add_kinds({
      {"slow_storage", "warn",
       "These hosts read the training data more slowly than the others, whether or not that limits the job.",
       "Check their disks, mounts and path to the storage, and other jobs' load. `stallmap whatif FILE "
       "--repair HOSTS` says what a repair would gain."},
      {"slow_cpu", "warn",
       "These hosts preprocess samples more slowly than the others, whether or not that limits the job.",
       "Check their CPU clocks, the job's CPU binding and quota, and other processes on them."},
      {"slow_gpu", "info or warn",
       "These GPUs take longer than the others for the same work. It is only `info` while the difference is "
       "one that sound GPUs can have.",
       "Run `stallmap check --level 2` on the host. Meanwhile, exclude the host from the job."},
      {"slow_link", "warn", "The network link of these hosts is slower than the others'.",
       "Run `stallmap links` on the same nodes, which names the port and the direction."},
      {"uncached_reads", "warn",
       "These hosts read from storage what the others find in their page cache, so their storage need not be "
       "at fault.",
       "Check their free memory, and whether other jobs push the data out of the cache."},
      {"unseen_time", "info",
       "Nothing that was recorded explains this share of a step, so it is charged to no cause.",
       "In a watched job, mark the missing parts of the loop with `stallmap_marks`."},
      {"reproduced", "info",
       "The measured rate agrees with `--observed-rate`, within the threshold `reproduced`.",
       "Nothing. The verdict can be taken for that of your job."},
      {"not_reproduced", "warn",
       "The measured rate differs from `--observed-rate` by more than the threshold `reproduced`, so there is "
       "no verdict.",
       "Correct the step time, the prep stage or the workers, or take them from your job with `watch` and `run "
       "--from`."},
      {"long_stage", "warn",
       "One stage of a pipeline-parallel job computes for longer than the others, on all its ranks.",
       "Move layers from that stage to the others. If the finding doubts the hardware, check that stage's "
       "hosts."},
      {"uneven_batches", "warn",
       "Ranks get batches of unequal work, or experts unequal numbers of tokens, and the others wait for the "
       "largest.",
       "Group samples by length, or balance the batches by tokens."},
      {"pipeline_bubble", "info",
       "GPUs stand idle while a pipeline-parallel job fills and drains its stages. `run` models this time, and "
       "does not measure it.",
       "Use more micro-batches, or an interleaved schedule."},
  });
}

}  // namespace stallmap::attribution
