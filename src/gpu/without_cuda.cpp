#include "base/error.hpp"
#include "gpu/bench.hpp"

namespace stallmap::gpu {

std::unique_ptr<Bench> open_bench() {
  throw base::UsageError(device::cuda_status().problem);
}

}  // namespace stallmap::gpu
