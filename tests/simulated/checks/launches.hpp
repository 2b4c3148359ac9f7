#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace stallmap::simulated {

/// The product's kernel state = state / 2 + update, over `bytes` of floats.
cudaError_t blend(cudaStream_t stream, void* state, const void* update, std::size_t bytes,
                  unsigned threads = 256);
cudaError_t launch_kernel_without_twin();

}  // namespace stallmap::simulated
