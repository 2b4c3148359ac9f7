#include "attribution/reference.hpp"
#include "io/data/reference.hpp"
#include "io/data/rows.hpp"
#include "record/step_rows.hpp"
#include "run/rows.hpp"
#include "run/run.hpp"
#include "stages/rows.hpp"
#include "workload/reference.hpp"

namespace stallmap::run {

void add_reference(record::Reference& reference) {
  record::add_gpu_work_reference(reference);
  reference.add_all_but(attribution::add_reference,
                        {"/diagnosis/parallelism", "/diagnosis/stages", "long_stage", "uneven_batches"});
  workload::add_reference(reference);
  data::add_reference(reference);
  reference.add_table<data::FetchRow>("/probes/{fetch,more_readers,cached_reads}/ranks");
  reference.add_table<stages::PrepRow>("/probes/{prep,more_prep_threads,one_prep_thread}/ranks");
  reference.add_table<record::StepRow>(
      "/probes/{pipeline,gpu,network,gpu_network,gpu_network_prep,fetch_network,deeper_prefetch,overlapped}/"
      "steps");
  reference.add_table<record::StepSummaryRow>(
      "/probes/{pipeline,gpu,network,gpu_network,gpu_network_prep,fetch_network,deeper_prefetch,overlapped}/"
      "summary");
  reference.add_table<record::HistogramRow>(
      "/probes/{pipeline,gpu,network,gpu_network,gpu_network_prep,fetch_network,deeper_prefetch,overlapped}/"
      "histogram");
  reference.add_table<LoopRow>(
      "/probes/{pipeline,gpu,network,gpu_network,gpu_network_prep,fetch_network,deeper_prefetch,overlapped}/"
      "loop");
  reference.add_table<data::FetchRow>("/probes/{pipeline,fetch_network,deeper_prefetch}/reads");
  reference.add_table<LinkRow>("/probes/links/pairs");
  reference.add_table<CheckpointRow>("/probes/checkpoint/writes");
  reference.add_table<RestoreRow>("/probes/checkpoint/restores");
  reference.add_table<CheckpointCostRow>("/diagnosis/checkpoint");
  reference.add_table<UtilisationRow>("/diagnosis/accelerator_utilisation");
  reference.add_table<WatchedRow>("/diagnosis/watched");
  reference.add_kinds({
      {"interference", "warn", "Reads and the all-reduce slow each other, as if they shared a network link.",
       "Get a faster link, or give the storage a network of its own."},
      {"cpu_binding", "warn",
       "Ranks are bound to one core each, which all their threads share, on nodes that have more.",
       "Use `srun --cpus-per-task=N` or `mpirun --bind-to none`."},
      {"few_prep_threads", "info", "Ranks have more CPUs than prep threads.",
       "Raise `--prep-threads`, or leave it out."},
      {"cached_reads", "info or warn",
       "The page cache served some of the reads, so the fetch rate is not the storage's cold rate. It is only "
       "`info` if you asked for that.",
       "Use `--read-method direct`."},
      {"cache_unproven", "warn",
       "This file system gives no proof that reads missed its cache, so the fetch rate may be too high.",
       "Use `--read-method direct`, or a data set larger than the nodes' memory."},
      {"data_in_memory", "info",
       "The data is on a file system that is held in memory, so the fetch rate is not a disk's.",
       "Give `--data` the folder that your job reads."},
      {"data_wrapped", "info",
       "The data set is so small that each file was read several times. A cache in the storage itself may "
       "flatter the fetch rate.",
       "Use a larger data set."},
      {"few_shards", "info",
       "There are more readers than files, so some read the same bytes at once. A cache in the storage itself "
       "may flatter the fetch rate.",
       "Use more shards, or fewer readers."},
      {"synthetic_data", "info",
       "The samples were synthetic, in a scratch folder, so the fetch rate is that disk's.",
       "Give `--data` to measure your own storage."},
      {"gpu_rate_is_input", "info",
       "The GPUs' rate comes from a step time, and is not a measurement of your model.",
       "Give `--step-time` your model's compute time, or use `--from`."},
      {"gpu_bound", "info",
       "The GPU limits the job. The finding says how its step divides between memory-bound kernels and matrix "
       "products.",
       "Use that to choose between more memory bandwidth and more arithmetic."},
      {"no_gpu_visible", "warn", "A driver is loaded but showed no GPU, so the device was emulated.",
       "Ask the scheduler for GPUs, and check `CUDA_VISIBLE_DEVICES`."},
      {"single_node", "info",
       "All ranks were on one node, so the all-reduce's rate says nothing of the network.",
       "Run on as many nodes as your job uses."},
      {"not_tested", "info", "`--time` left no room for some of the short trials that explain a stall.",
       "Give more `--time`."},
      {"checkpoint", "info", "It gives the pause that one checkpoint costs, and how often that comes.",
       "If it costs too much, save less often, or to faster storage."},
      {"checkpoint_restore", "info",
       "It gives the time to read a checkpoint back, if each writer reads its own part.",
       "Allow more if every rank of your job reads the whole checkpoint."},
      {"checkpoint_in_scratch", "warn",
       "Checkpoints went to the scratch disk, which may not be where your job writes them.",
       "Give `--checkpoint-dir`."},
      {"cannot_run", "warn", "From a dry run: the real run would be refused on these nodes.",
       "Correct what the finding names."},
      {"too_large", "warn",
       "From a dry run: the real run would be refused, because it needs more memory or disk space than there "
       "is.",
       "Ask for more, or make the sizes smaller."},
  });
}

}  // namespace stallmap::run
