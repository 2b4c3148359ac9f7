#include "collectives/transport/reference.hpp"
#include "collectives/sweep/sweep.hpp"

namespace stallmap::sweep {

void add_reference(record::Reference& reference) {
  record::add_gpu_work_reference(reference);
  transport::add_reference(reference);
  reference.add_table<MemberRow>("/probes/groups/members");
  reference.add_table<CaseRow>("/probes/sweep/cases");
  reference.add_table<CaseTimeRow>("/probes/sweep/times");
  reference.add_table<CaseSampleRow>("/probes/sweep/samples");
  reference.add_table<CaseTrafficRow>("/probes/sweep/traffic");
  reference.add_table<RateRow>("/diagnosis/rows");
  reference.add_table<RateRow>(
      "/diagnosis/groups",
      "The same figures as in 'rows', for each group of a job that NCCL_TESTS_SPLIT has split");
  reference.add_table<SweepTotalRow>("/diagnosis/totals");
  reference.add_table<FitRow>("/diagnosis/fits");
  reference.add_table<NicRateRow>("/diagnosis/nics");
  reference.add_kinds({
      {"wrong_data", "fail",
       "A collective gave wrong values. The finding names the ranks that received them, and the senders if the "
       "data was only moved.",
       "Run `stallmap check --level 2` on those hosts, and `stallmap links` between them."},
      {"below_minimum", "fail", "The average bus bandwidth is under `of_least_rate` of `NCCL_TESTS_MIN_BW`.",
       "Run `stallmap validate` on the same nodes to find the slow part."},
      {"slow_group", "warn",
       "In a split job, one group is slower at the largest size than the groups of the same shape.",
       "Run `stallmap links` on its hosts, or `stallmap peer` if it is within one node."},
      {"idle_nics", "warn", "At a large size, a host used fewer RDMA ports than it has ranks for.",
       "Unless the idle ports are meant for storage, check `NCCL_IB_HCA` and `UCX_NET_DEVICES`."},
      {"long_tail", "info",
       "At the largest size, the 99th percentile of the times is over `long_tail` times the median.",
       "Look for other jobs' traffic, lost packets, or a busy CPU."},
      {"size_lowered", "warn",
       "The size given with `-e` does not fit in memory, so the sweep ended at a smaller one.",
       "Give a smaller `-e`, or ask for more memory."},
      {"out_of_time", "warn", "`--time` ran out before the sweep's end, so the average is over fewer sizes.",
       "Give more `--time`, or fewer sizes or iterations."},
      {"host_memory", "info or warn",
       "No GPU ran, so these are MPI's rates on host memory. It warns if a driver is loaded and showed no GPU.",
       "To measure NCCL, give the job GPUs and use `--device cuda`."},
      {"one_rank", "info", "There was only one rank, so the times are those of a local copy.",
       "Start several ranks with `srun` or `mpirun`."},
      {"loops_dropped", "info", "The sweep was so long that only its first loops are stored and averaged.",
       "Use the printed table for the rest, or make several shorter runs."},
      {"too_large", "warn",
       "From a dry run: the real run would be refused, because it needs more memory or disk space than there "
       "is.",
       "Ask for more, or make the sizes smaller."},
  });
}

}  // namespace stallmap::sweep
