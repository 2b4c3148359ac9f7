#pragma once

#include <algorithm>
#include <cstddef>

// Kernels are grid-stride loops in plain C++, with no launches, barriers or shared memory, so that a host
// compiler can build and run them too.
namespace stallmap::device::cuda {

inline constexpr unsigned kBlock = 256;

inline unsigned blocks_for(std::size_t count, std::size_t most_threads = std::size_t{1} << 30U) {
  return static_cast<unsigned>((std::clamp<std::size_t>(count, 1, most_threads) + kBlock - 1) / kBlock);
}

namespace kernels {

__device__ inline std::size_t first_index() {
  return static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline std::size_t grid_size() {
  return static_cast<std::size_t>(gridDim.x) * blockDim.x;
}

}  // namespace kernels
}  // namespace stallmap::device::cuda
