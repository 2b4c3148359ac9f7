#include "health/reference.hpp"
#include "gpu/gpu.hpp"

namespace stallmap::gpu {

void add_reference(record::Reference& reference) {
  record::add_gpu_work_reference(reference);
  // It judges only the GPUs that its ranks use, and not whole nodes.
  reference.add_all_but(health::add_survey_reference,
                        {"driver_hung", "broken_driver", "missing_gpu", "split_fabric", "not_tested"});
  reference.add_table<GpuSpecRow>("/probes/hardware/gpus");
  reference.add_table<HostStreamRow>("/probes/host_stream/ranks");
  reference.add_table<GpuSampleRow>(
      "/probes/{stream,working_set,stride,in_flight,managed*,memory_cells,gemm_*}/samples");
  reference.add_table<GpuResultRow>("/diagnosis/results");
  reference.add_table<RooflineRow>("/diagnosis/roofline");
  reference.add_kinds({
      {"slow_gpu", "warn or fail",
       "A GPU is slower than the typical one of its model in two matrix tests or two memory tests, or far "
       "slower in one. If the typical GPU is itself far below a node's fastest, that one is the node's "
       "standard.",
       "Check its clocks, cooling and power limit. The finding cites its telemetry."},
      {"below_peak", "warn",
       "The median GPU of a model is far below the theoretical peak of its memory or of a matrix test, so all "
       "may be slow alike.",
       "Check the power limit and the clocks that the site has set."},
      {"slow_memory", "warn",
       "The host memory of a NUMA node is slower than the typical one in all four STREAM tests.",
       "Check for missing memory modules, and for other jobs on the node."},
      {"not_tested", "info or warn",
       "Some GPUs had no rank (warn), or some NUMA nodes had none of the job's CPUs (info).",
       "Start one rank for each GPU, and ask for whole nodes."},
      {"no_gpu_visible", "warn", "A driver is loaded but showed no GPU, so none was tested.",
       "Ask the scheduler for GPUs, and check `CUDA_VISIBLE_DEVICES`."},
      {"too_large", "warn",
       "From a dry run: the real run would be refused, because it needs more memory or disk space than there "
       "is.",
       "Ask for more, or make the sizes smaller."},
  });
}

}  // namespace stallmap::gpu
