#pragma once

#include <cstddef>
#include <cstdint>

#include "device/copy_pattern.hpp"

// The kernels of `peer`. They are grid-stride loops in plain C++, with no launches, barriers or shared memory,
// so that a host compiler can build and run them too.
namespace stallmap::device::cuda::copy_kernels {

__device__ inline std::size_t first_index() {
  return static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline std::size_t grid_size() {
  return static_cast<std::size_t>(gridDim.x) * blockDim.x;
}

__device__ inline std::uint64_t pattern(std::uint64_t seed, std::size_t index) {
  return (seed + index) * kPatternStep;
}

__global__ void write_pattern(std::uint64_t* words, std::size_t count, std::uint64_t seed) {
  for (std::size_t i = first_index(); i < count; i += grid_size()) words[i] = pattern(seed, i);
}

__global__ void check_pattern(const std::uint64_t* words, std::size_t count, std::uint64_t seed,
                              unsigned long long* wrong) {
  unsigned long long own = 0;
  for (std::size_t i = first_index(); i < count; i += grid_size())
    own += words[i] != pattern(seed, i) ? 1U : 0U;
  if (own > 0) atomicAdd(wrong, own);
}

/// Each thread has four loads in flight, so that one block on each SM covers a link's round trip.
__global__ void copy_words(const uint4* from, uint4* to, std::size_t count) {
  const std::size_t stride = grid_size();
  std::size_t i = first_index();
  for (; i + 3 * stride < count; i += 4 * stride) {
    const uint4 first = from[i];
    const uint4 second = from[i + stride];
    const uint4 third = from[i + 2 * stride];
    const uint4 fourth = from[i + 3 * stride];
    to[i] = first;
    to[i + stride] = second;
    to[i + 2 * stride] = third;
    to[i + 3 * stride] = fourth;
  }
  for (; i < count; i += stride) to[i] = from[i];
}

/// For one thread; `count` is a power of two. A right word differs from the pattern by 0, but the GPU cannot
/// know that, so each load waits for the one before. The loads are volatile to pass the L1 cache.
__global__ void chase_words(const std::uint64_t* window, std::size_t count, std::uint64_t seed, int loads,
                            unsigned long long* wrong) {
  constexpr std::size_t kStride = 33 * 16;  // an odd number of 128-byte lines, so that all are visited
  const volatile std::uint64_t* words = window;
  unsigned long long own = 0;
  std::size_t i = 0;
  for (int load = 0; load < loads; ++load) {
    const std::uint64_t difference = words[i] ^ pattern(seed, i);
    own += difference != 0 ? 1U : 0U;
    i = (i + kStride + difference) & (count - 1);
  }
  if (own > 0) atomicAdd(wrong, own);
}

/// For one thread. Holds its stream until the host has raised `opened` to `ticket`. It gives up after a second
/// or so, in case the host is itself waiting for the stream.
__global__ void wait_at_gate(const std::uint32_t* opened, std::uint32_t ticket) {
  const volatile std::uint32_t* flag = opened;
  for (int looks = 0; looks < 1000000 && *flag < ticket; ++looks) {
  }
}

}  // namespace stallmap::device::cuda::copy_kernels
