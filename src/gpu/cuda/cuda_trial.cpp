#include "gpu/cuda/cuda_trial.hpp"

namespace stallmap::gpu {

CudaTrial::CudaTrial(const cuda::Stream& stream) : stream_(&stream) {
  zero(wrong_);
}

void CudaTrial::zero(const cuda::DeviceMemory& memory) const {
  cuda::check(cudaMemsetAsync(memory.data(), 0, memory.size(), queue()), "cudaMemsetAsync");
}

const device::Event& CudaTrial::start(std::size_t launches) {
  queue_preparation();
  // While it runs the host gets ahead, so that the clock does not start on an idle GPU.
  if (launches > 1) queue_launch();
  began_.record(*stream_);
  for (std::size_t launch = 0; launch < launches; ++launch) queue_launch();
  ended_.record(*stream_);
  return ended_;
}

const device::Event& CudaTrial::start_check() {
  queue_check();
  checked_.record(*stream_);
  return checked_;
}

std::uint64_t CudaTrial::wrong_values() const {
  launch::Count count = 0;
  wrong_.read(0, std::as_writable_bytes(std::span(&count, 1)));
  return count;
}

}  // namespace stallmap::gpu
