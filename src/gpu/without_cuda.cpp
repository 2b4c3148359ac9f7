#include "core/error.hpp"
#include "gpu/bench.hpp"

namespace stallmap::gpu {

std::unique_ptr<Bench> open_bench() {
  throw core::UsageError(device::survey_cuda().problem);
}

}  // namespace stallmap::gpu
