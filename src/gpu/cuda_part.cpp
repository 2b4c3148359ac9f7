#include "device/cuda_part.hpp"

#include "gpu/bench.hpp"

namespace stallmap::gpu {

std::unique_ptr<Bench> open_bench() {
  return device::in_cuda_part<decltype(open_bench)>("open_bench")();
}

}  // namespace stallmap::gpu
