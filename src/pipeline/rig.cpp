#include "pipeline/rig.hpp"

#include <algorithm>

#include <utility>

namespace stallmap::pipeline {

Sizes::Sizes(const Request& request, const prep::StageKind& stage, core::Bytes mean_file_size, double cpus)
    : prep_threads(request.prep_threads.value_or(std::max(1, static_cast<int>(std::ceil(cpus - 0.01))))),
      ring_batches(ring_depth(prep_threads, request.batch_size)),
      read_ahead_files(2 * std::max(request.batch_size, static_cast<std::size_t>(prep_threads))),
      tensor(stage.tensor_size(mean_file_size)),
      batch(tensor * request.batch_size) {
  const auto file = static_cast<double>(mean_file_size);
  const double queued = std::min(static_cast<double>(read_ahead_files) * file, static_cast<double>(core::kGiB));
  const double held = std::min(256 * file, 128.0 * core::kMiB + file);
  host_memory = static_cast<double>(ring_batches) * static_cast<double>(batch) + queued + held +
                (request.read_threads + prep_threads) * file;
}

void size_work(world::World& world, Rig& rig, core::Seconds step_time) {
  device::WorkSizer sizer(step_time);
  rig.trainer->set_work(sizer.work());
  std::size_t warmed_size = 0;
  while (!rig.device->emulated() && !sizer.settled()) {
    StepRunner runner(world, {.trainer = rig.trainer.get(), .buckets = rig.buckets});
    // cuBLAS loads its kernel at the first product of each size.
    if (std::exchange(warmed_size, sizer.work().gemm_size) != sizer.work().gemm_size) runner.take({});
    runner.take({});
    sizer.observe(core::Seconds(world.low_median(runner.last().compute_seconds)));
    rig.trainer->set_work(sizer.work());
  }
  rig.work = sizer.work();
}

}  // namespace stallmap::pipeline
