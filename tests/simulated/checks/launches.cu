#include "simulated/checks/launches.hpp"

#include "device/cuda/step_kernels.cuh"

namespace stallmap::simulated {

__global__ void lonely() {}

cudaError_t blend(cudaStream_t stream, void* state, const void* update, std::size_t bytes, unsigned threads) {
  device::cuda::kernels::blend<<<4, threads, 0, stream>>>(
      static_cast<float4*>(state), static_cast<const float4*>(update), bytes / sizeof(float4));
  return cudaGetLastError();
}

cudaError_t launch_kernel_without_twin() {
  lonely<<<1, 1>>>();
  return cudaGetLastError();
}

}  // namespace stallmap::simulated
