// What the product assumes of the CUDA runtime, and what the step's kernels compute.
#include <gmock/gmock.h>

#include <bit>
#include <numeric>

#include "conformance/devices.hpp"
#include "device/cuda/blas.hpp"
#include "device/cuda/step_launches.hpp"
#include "support/waiting.hpp"

namespace stallmap::device::cuda {
namespace {

class RuntimeTest : public testing::Test {
 protected:
  template <class Element>
  std::vector<Element> result(const Memory& memory, std::size_t count) {
    check(cudaStreamSynchronize(stream.get()), "cudaStreamSynchronize");
    return test::contents<Element>(memory, count);
  }
  static float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

  std::unique_ptr<Device> device = test::open_device("gpu");
  Stream stream;
};

TEST_F(RuntimeTest, AnEventThatWasNeverRecordedIsReachedAndHoldsNothingUp) {
  const StreamEvent event;
  event.hold_up(stream);
  EXPECT_TRUE(event.poll().done);
  EXPECT_EQ(cudaStreamSynchronize(stream.get()), cudaSuccess);
}

TEST_F(RuntimeTest, PollingUnfinishedWorkLeavesNoErrorForTheNextLaunch) {
  constexpr base::Bytes kSize = 8 * base::kMiB;
  const auto staging = allocate_pinned(kSize);
  const DeviceMemory memory(kSize);
  StreamEvent copied;
  bool seen_unfinished = false;
  for (int attempt = 0; attempt < 100 && !seen_unfinished; ++attempt) {
    check(cudaMemcpyAsync(memory.data(), staging->data(), kSize, cudaMemcpyHostToDevice, stream.get()),
          "a copy");
    copied.record(stream);
    seen_unfinished = !copied.poll().done;
  }
  EXPECT_TRUE(seen_unfinished) << "a pinned copy returns before it ends";
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(test::eventually([&] { return copied.poll().done; }));
}

TEST_F(RuntimeTest, BlendCoversItsRangeAndNoMore) {
  constexpr std::size_t kCount = 4 * 1001;
  const auto state = test::memory_with(*device, std::vector<float>(kCount + 4, 6));
  const auto update = test::memory_with(*device, std::vector<float>(kCount + 4, 1));
  check(launch_blend(stream.get(), static_cast<float*>(state->data()), static_cast<float*>(update->data()),
                     kCount),
        "a launch");
  std::vector<float> expected(kCount, 4);
  expected.resize(kCount + 4, 6);
  EXPECT_EQ(result<float>(*state, kCount + 4), expected);
}

TEST_F(RuntimeTest, ABatchIsReadToItsLastWord) {
  std::vector<std::uint32_t> words(4 * (kDigests + 3));
  std::iota(words.begin(), words.end(), 0U);
  words.back() = 0xdeadbeef;
  const auto batch = test::memory_with(*device, words);
  const DeviceMemory digests(kDigests * sizeof(std::uint32_t));
  check(launch_consume_batch(stream.get(), batch->data(), words.size() * 4, digests.as<std::uint32_t>()),
        "a launch");
  const auto digest = [](const auto& all) {
    return std::accumulate(all.begin(), all.end(), 0U, std::bit_xor());
  };
  EXPECT_EQ(digest(result<std::uint32_t>(digests, kDigests)), digest(words));
}

TEST_F(RuntimeTest, TheStepsProductAgreesWithTheHosts) {
  constexpr std::size_t kSide = 128;
  constexpr std::size_t kCount = kSide * kSide;
  const DeviceMemory a(2 * kCount);
  const DeviceMemory b(2 * kCount);
  const DeviceMemory c(2 * kCount);
  check(launch_fill_random_bf16(stream.get(), a.as<std::uint16_t>(), kCount, 1), "a launch");
  check(launch_fill_random_bf16(stream.get(), b.as<std::uint16_t>(), kCount, 77'777), "a launch");
  Blas blas;
  blas.multiply(stream, a.data(), b.data(), c.data(), kSide);
  const auto left = result<std::uint16_t>(a, kCount);
  const auto right = result<std::uint16_t>(b, kCount);
  const auto found = result<std::uint16_t>(c, kCount);
  for (std::size_t at = 0; at < kCount; at += 37) {
    ASSERT_THAT(std::abs(from_bf16(left[at])), testing::AllOf(testing::Ge(0.5), testing::Lt(1)));
    double sum = 0;
    for (std::size_t k = 0; k < kSide; ++k) {
      sum += from_bf16(left[at % kSide * kSide + k]) * from_bf16(right[at / kSide * kSide + k]);
    }
    ASSERT_NEAR(from_bf16(found[at]), sum, 0.01 * std::abs(sum) + 0.01) << at;
  }
}

}  // namespace
}  // namespace stallmap::device::cuda
