#include "device/cuda/copy_launches.hpp"

#include "device/cuda/copy_kernels.cuh"

namespace stallmap::device::cuda {
namespace {

constexpr unsigned kBlock = 512;

}  // namespace

cudaError_t launch_write_pattern(Grid grid, void* memory, std::size_t bytes, std::uint64_t seed) {
  copy_kernels::write_pattern<<<grid.blocks, kBlock, 0, grid.stream>>>(static_cast<std::uint64_t*>(memory),
                                                                       bytes / sizeof(std::uint64_t), seed);
  return cudaGetLastError();
}

cudaError_t launch_check_pattern(Grid grid, const void* memory, std::size_t bytes, std::uint64_t seed,
                                 unsigned long long* wrong) {
  copy_kernels::check_pattern<<<grid.blocks, kBlock, 0, grid.stream>>>(
      static_cast<const std::uint64_t*>(memory), bytes / sizeof(std::uint64_t), seed, wrong);
  return cudaGetLastError();
}

cudaError_t launch_copy(Grid grid, const void* from, void* to, std::size_t bytes) {
  copy_kernels::copy_words<<<grid.blocks, kBlock, 0, grid.stream>>>(
      static_cast<const uint4*>(from), static_cast<uint4*>(to), bytes / sizeof(uint4));
  return cudaGetLastError();
}

cudaError_t launch_chase(cudaStream_t stream, const void* window, std::size_t bytes, std::uint64_t seed,
                         int loads, unsigned long long* wrong) {
  copy_kernels::chase_words<<<1, 1, 0, stream>>>(static_cast<const std::uint64_t*>(window),
                                                 bytes / sizeof(std::uint64_t), seed, loads, wrong);
  return cudaGetLastError();
}

cudaError_t launch_gate(cudaStream_t stream, const std::uint32_t* opened, std::uint32_t ticket) {
  copy_kernels::wait_at_gate<<<1, 1, 0, stream>>>(opened, ticket);
  return cudaGetLastError();
}

}  // namespace stallmap::device::cuda
