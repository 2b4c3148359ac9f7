#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

// Launches of the kernels in copy_kernels.cuh. nvcc compiles this header at C++17. Each returns the launch's
// own error; faults in the kernel show up later, on the stream. Sizes are multiples of 16 bytes.
namespace stallmap::device::cuda {

struct Grid {
  cudaStream_t stream = nullptr;
  int blocks = 1;
};

cudaError_t launch_write_pattern(Grid grid, void* memory, std::size_t bytes, std::uint64_t seed);
/// Adds the number of wrong words to `wrong`.
cudaError_t launch_check_pattern(Grid grid, const void* memory, std::size_t bytes, std::uint64_t seed,
                                 unsigned long long* wrong);
cudaError_t launch_copy(Grid grid, const void* from, void* to, std::size_t bytes);
cudaError_t launch_chase(cudaStream_t stream, const void* window, std::size_t bytes, std::uint64_t seed,
                         int loads, unsigned long long* wrong);
cudaError_t launch_gate(cudaStream_t stream, const std::uint32_t* opened, std::uint32_t ticket);

}  // namespace stallmap::device::cuda
