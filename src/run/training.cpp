#include "run/training.hpp"

#include <algorithm>

#include <utility>
#include "run/batcher.hpp"

namespace stallmap::run {

Sizes::Sizes(const workload::Request& request, base::Bytes tensor_size, const workload::Samples& samples,
             double cpus)
    : prep_threads(workload::prep_threads_for(request, cpus)),
      ring_batches(request.loop
                       ? LoaderPlan{static_cast<std::size_t>(request.loop->workers), request.prefetch}.slots()
                       : ring_depth(prep_threads, request.batch_size)),
      read_ahead_files(request.prefetch * std::max(request.batch_size, static_cast<std::size_t>(prep_threads))),
      tensor(tensor_size),
      batch(tensor * request.batch_size) {
  const auto file = static_cast<double>(std::max(samples.mean_size, samples.payload_size));
  // Each reader has a bundle in hand and one in the queue, and each prep thread unpacks one.
  const double bundles = (2.0 * request.read_threads + prep_threads) * static_cast<double>(samples.bundle_size);
  // Each worker collates into memory of its own.
  const double queued =
      request.loop ? prep_threads * static_cast<double>(batch)
                   : std::min(static_cast<double>(read_ahead_files) * file, static_cast<double>(base::kGiB));
  const double held = std::min(256 * file, 128.0 * base::kMiB + file);
  host_memory = static_cast<double>(ring_batches) * static_cast<double>(batch) + queued + held +
                std::max(bundles, (request.read_threads + prep_threads) * file);
}

base::Seconds size_work(world::World& world, Training& training, const workload::Request& request) {
  std::size_t warmed_size = 0;
  const auto time_of = [&](const device::StepWork& work) {
    training.trainer->set_work(work);
    StepRunner runner(world, {.trainer = training.trainer.get(), .buckets = training.buckets});
    // cuBLAS loads its kernel at the first product of each size.
    if (std::exchange(warmed_size, work.gemm_size) != work.gemm_size) runner.take({});
    runner.take({});
    return base::Seconds(world.low_median(runner.last().compute_seconds));
  };
  base::Seconds step_time = request.step_time;
  device::WorkSizer sizer(step_time);
  if (request.sample_work && !training.device->emulated()) {
    const auto batch = static_cast<double>(request.batch_size);
    training.work = device::work_for({batch * request.sample_work->flops, batch * request.sample_work->bytes});
    step_time = time_of(training.work);
  } else {
    while (!training.device->emulated() && !sizer.settled()) sizer.observe(time_of(sizer.work()));
    training.work = sizer.work();
  }
  if (!training.device->emulated()) {
    device::StepWork passes = training.work;
    passes.with_gemm = false;
    training.memory_time = time_of(passes);
  }
  training.trainer->set_work(training.work);
  return step_time;
}

}  // namespace stallmap::run
