#pragma once

#include <memory>

#include "device/cuda/blas.hpp"

namespace stallmap::device::cuda {

/// A step of real GEMM and memory work on the current GPU, timed with events.
std::unique_ptr<Trainer> make_trainer(std::shared_ptr<Blas> blas, base::Bytes batch_size, std::size_t buckets);

}  // namespace stallmap::device::cuda
