#pragma once

#include <cstddef>
#include <cstdint>

#include "device/cuda/grid.cuh"

// The kernels of a training step.
namespace stallmap::device::cuda::kernels {

/// Fills with bf16 values of random sign and mantissa, between 0.5 and 1 in size. Zeros would draw less power
/// and so run at a higher clock than real weights do.
__global__ void fill_random_bf16(std::uint16_t* values, std::size_t count, std::uint32_t seed) {
  for (std::size_t i = first_index(); i < count; i += grid_size()) {
    std::uint32_t bits = (static_cast<std::uint32_t>(i) + seed) * 0x9e3779b1U;
    bits = (bits ^ (bits >> 15U)) * 0x85ebca6bU;
    values[i] = static_cast<std::uint16_t>(0x3f00U | ((bits >> 16U) & 0x807fU));
  }
}

/// Reads the whole batch, as a first layer would. `digests` has an element for each thread.
__global__ void consume_batch(const uint4* batch, std::size_t count, std::uint32_t* digests) {
  std::uint32_t digest = 0;
  for (std::size_t i = first_index(); i < count; i += grid_size()) {
    const uint4 words = batch[i];
    digest ^= words.x ^ words.y ^ words.z ^ words.w;
  }
  digests[first_index()] = digest;
}

/// The memory-bound part of a layer, like an optimiser's update: two reads and a write for each element.
__global__ void blend(float4* state, const float4* update, std::size_t count) {
  for (std::size_t i = first_index(); i < count; i += grid_size()) {
    const float4 old = state[i];
    const float4 change = update[i];
    state[i] = float4{0.5F * old.x + change.x, 0.5F * old.y + change.y, 0.5F * old.z + change.z,
                      0.5F * old.w + change.w};
  }
}

}  // namespace stallmap::device::cuda::kernels
