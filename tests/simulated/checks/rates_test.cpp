#include "simulated/checks/bench.hpp"
#include "simulated/model/usage.hpp"

namespace stallmap::simulated {
namespace {

float* on_gpu(int ordinal) {
  ok(cudaSetDevice(ordinal));
  return on_device();
}

double peer_rate(int from, int to) {
  float* target = on_gpu(to);
  const float* source = on_gpu(from);
  cudaDeviceEnablePeerAccess(to, 0);
  return copy_rate(target, source);
}

TEST(Rates, AKernelRunsAtTheRateOfItsMemory) {
  EXPECT_THAT(blend_rate(on_device(), on_device()), about(kMemoryRate));
  EXPECT_THAT(blend_rate(on_device(), on_device(), kL2Bytes / 2), about(kL2Rate));
  EXPECT_THAT(blend_rate(on_device(), pinned()) / 3, about(kPcieRate));
  const float* foreign = on_gpu(1);
  float* own = on_gpu(0);
  ok(cudaDeviceEnablePeerAccess(1, 0));
  EXPECT_THAT(blend_rate(own, foreign) / 3, about(2 * kNvlinkRate));
}

TEST(Rates, PageableAndStagedCopiesAreSlower) {
  const std::vector<char> pageable(kSize);
  EXPECT_THAT(copy_rate(on_device(), pinned()), about(kPcieRate));
  EXPECT_THAT(copy_rate(on_device(), pageable.data()), about(kPageableShare * kPcieRate));
  const float* source = on_gpu(0);
  EXPECT_THAT(copy_rate(on_gpu(1), source), about(kStagedShare * kPcieRate));
}

TEST(Rates, AMeshHasTwoClassesOfLink) {
  ::setenv("STALLMAP_SIM_LINKS", "mesh", 1);
  EXPECT_THAT(peer_rate(0, 1), about(2 * kNvlinkRate));
  EXPECT_THAT(peer_rate(0, 2), about(kNvlinkRate));
  ::setenv("STALLMAP_SIM_LINKS", "bridge", 1);
  EXPECT_THAT(peer_rate(0, 3), about(kPciePeerShare * kPcieRate));
  ::setenv("STALLMAP_SIM_LINKS", "none", 1);
  EXPECT_THAT(peer_rate(2, 3), about(kStagedShare * kPcieRate));
}

TEST(Rates, ManagedPagesFaultOnceAndPrefetchOrAdviceAvoidsThat) {
  float* state = on_device();
  void* managed = nullptr;
  ok(cudaMallocManaged(&managed, kSize, cudaMemAttachGlobal));
  EXPECT_THAT(blend_rate(state, managed) / 3, about(kPageFaultShare * kPcieRate));
  EXPECT_THAT(blend_rate(state, managed), about(kMemoryRate));
#if CUDART_VERSION >= 13000
  const cudaMemLocation host{cudaMemLocationTypeHost, 0};
  const auto to_host = [&](cudaStream_t stream) { ok(cudaMemPrefetchAsync(managed, kSize, host, 0, stream)); };
#else
  const int host = cudaCpuDeviceId;
  const auto to_host = [&](cudaStream_t stream) { ok(cudaMemPrefetchAsync(managed, kSize, host, stream)); };
#endif
  EXPECT_THAT(rate_of(kSize, to_host), about(kPcieRate));
  ok(cudaMemAdvise(managed, kSize, cudaMemAdviseSetPreferredLocation, host));
  EXPECT_THAT(blend_rate(state, managed) / 3, about(kPcieRate));
  EXPECT_EQ(cudaMemAdvise(state, kSize, cudaMemAdviseSetPreferredLocation, host), cudaErrorInvalidValue);
}

TEST(Rates, UsageAddsUpTheWork) {
  const double seconds = 3 * kSize / blend_rate(on_device(), on_device()) + kLaunchSeconds;
  Usage usage;
  stallmap_simulated_usage(0, &usage);
  EXPECT_THAT(usage.busy_seconds, about(seconds));
  EXPECT_THAT(usage.device_bytes, about(3 * kSize));
  EXPECT_EQ(usage.gemm_seconds, 0);
  EXPECT_EQ(usage.memory_in_use, 2 * kSize);
}

TEST(PlantedRates, OnlyTheGpuAndHostNamedAreSlow) {
  plant("slow=0.25@" + host_name() + ":1 slow_memory@*:2 slow@another-host");
  for (const auto& [gpu, factor] : {std::pair(0, 1.0), {1, 0.25}, {2, 0.5}}) {
    float* memory = on_gpu(gpu);
    EXPECT_THAT(blend_rate(memory, on_device()), about(factor * kMemoryRate)) << gpu;
  }
}

TEST(PlantedRates, AnIntermittentGpuHasBothSpeeds) {
  plant("intermittent=0.25");
  const Time now = Clock::now();
  EXPECT_THAT((std::vector{memory_speed(0, now), memory_speed(0, now + std::chrono::milliseconds(500))}),
              testing::UnorderedElementsAre(1, 0.25));
}

TEST(PlantedRates, ANarrowOrOldPcieLinkSlowsCopies) {
  plant("pcie_width=4@*:0 pcie_generation=4@*:1");
  EXPECT_THAT(copy_rate(on_gpu(0), pinned()), about(kPcieRate / 4));
  EXPECT_THAT(copy_rate(pinned(), on_gpu(1)), about(kPcieRate / 2));
}

TEST(PlantedRates, APeerPathIsMissingBothWaysAndSlowOneWay) {
  plant("no_peer@*:0:1 slow_peer@*:2:3");
  int possible = 1;
  ok(cudaDeviceCanAccessPeer(&possible, 1, 0));
  EXPECT_EQ(possible, 0);
  EXPECT_THAT(peer_rate(0, 1), about(kStagedShare * kPcieRate));
  EXPECT_THAT(peer_rate(2, 3), about(kNvlinkRate));
  EXPECT_THAT(peer_rate(3, 2), about(2 * kNvlinkRate));
}

}  // namespace
}  // namespace stallmap::simulated
