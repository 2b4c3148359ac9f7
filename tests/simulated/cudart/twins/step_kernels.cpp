#include "simulated/cudart/twin.hpp"

#include "device/cuda/step_kernels.cuh"

namespace stallmap::simulated {
namespace {

namespace kernels = device::cuda::kernels;

const Twin kFill = twin<kernels::fill_random_bf16>([](Grid, std::uint16_t* values, std::size_t count,
                                                      std::uint32_t) { return Cost{{writes(values, count)}}; });

const Twin kConsume =
    twin<kernels::consume_batch>([](Grid grid, const uint4* batch, std::size_t count, std::uint32_t* digests) {
      return Cost{{reads(batch, count), writes(digests, grid.threads())}};
    });

const Twin kBlend = twin<kernels::blend>([](Grid, float4* state, const float4* update, std::size_t count) {
  return Cost{{writes(state, count), reads(state, count), reads(update, count)}};
});

}  // namespace
}  // namespace stallmap::simulated
