#include "simulated/cudart/twin.hpp"

#include "device/cuda/copy_kernels.cuh"

namespace stallmap::simulated {
namespace {

namespace kernels = device::cuda::copy_kernels;
using Word = std::uint64_t;

/// A dependent load costs what this many bytes would on its path.
constexpr double kBytesInRoundTrip = 256;

const Twin kWrite = twin<kernels::write_pattern>(
    [](Grid, Word* words, std::size_t count, Word) { return Cost{{writes(words, count)}}; });

const Twin kCheck = twin<kernels::check_pattern>(
    [](Grid, const Word* words, std::size_t count, Word, unsigned long long* wrong) {
      return Cost{{reads(words, count), writes(wrong, 1)}};
    });

const Twin kCopy = twin<kernels::copy_words>([](Grid, const uint4* from, uint4* to, std::size_t count) {
  return Cost{{reads(from, count), writes(to, count)}};
});

const Twin kChase = twin<kernels::chase_words>(
    [](Grid, const Word* window, std::size_t count, Word, int loads, unsigned long long* wrong) {
      return Cost{{reads(window, count).moving(kBytesInRoundTrip * loads), writes(wrong, 1)}};
    });

const Twin kGate = twin<kernels::wait_at_gate>([](Grid, const std::uint32_t* opened, std::uint32_t) {
  return Cost{.touches = {reads(opened, 1)}, .waits = true};
});

}  // namespace
}  // namespace stallmap::simulated
