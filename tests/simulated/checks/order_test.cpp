#include "simulated/checks/bench.hpp"

namespace stallmap::simulated {
namespace {

TEST(Order, APinnedCopyReadsItsSourceLateAndAPageableOneAtOnce) {
  cudaStream_t stream = new_stream();
  float* target = on_device();
  float* locked = pinned();
  float pageable = locked[0] = 1;
  Gate gate(stream);
  ok(cudaMemcpyAsync(target, locked, sizeof(float), cudaMemcpyHostToDevice, stream));
  ok(cudaMemcpyAsync(target + 1, &pageable, sizeof(float), cudaMemcpyHostToDevice, stream));
  pageable = locked[0] = 2;
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  gate.open();
  ok(cudaStreamSynchronize(stream));
  EXPECT_THAT(fetch(target, 2), testing::ElementsAre(2, 1));
}

TEST(Order, ACopyToPageableMemoryEndsBeforeItReturnsAndOneToPinnedDoesNot) {
  cudaStream_t stream = new_stream();
  const float* source = on_device_with({5});
  float pageable = 0;
  ok(cudaMemcpyAsync(&pageable, source, sizeof(float), cudaMemcpyDeviceToHost, stream));
  EXPECT_EQ(pageable, 5);
  float* locked = pinned();
  const Gate gate(stream);
  ok(cudaMemcpyAsync(locked, source, sizeof(float), cudaMemcpyDeviceToHost, stream));
  EXPECT_EQ(locked[0], 0);
}

TEST(Order, OnlyBlockingStreamsWaitForStreamZero) {
  float* memory = on_device();
  cudaStream_t blocking = nullptr;
  ok(cudaStreamCreate(&blocking));
  cudaStream_t free = new_stream();
  Gate gate(nullptr);
  ok(cudaMemset(memory, 0, 4));  // it returns though it has not run
  ok(cudaMemsetAsync(memory, 0, 4, blocking));
  ok(cudaMemsetAsync(memory, 0, 4, free));
  ok(cudaStreamSynchronize(free));
  EXPECT_TRUE(is_stuck(blocking));
  gate.open();
  ok(cudaStreamSynchronize(blocking));
}

TEST(Order, AWaitBindsToTheRecordAtTheTimeOfTheCall) {
  cudaStream_t held = new_stream();
  cudaStream_t early = new_stream();
  cudaStream_t late = new_stream();
  cudaEvent_t event = new_event();
  Gate gate(held);
  ok(cudaStreamWaitEvent(early, event, 0));
  ok(cudaEventRecord(event, held));
  ok(cudaStreamWaitEvent(late, event, 0));
  ok(cudaStreamSynchronize(early));
  EXPECT_TRUE(is_stuck(late));
  gate.open();
  ok(cudaStreamSynchronize(late));
}

TEST(Order, OnlyFinishedEventsWithTimingHaveATime) {
  cudaStream_t stream = new_stream();
  cudaEvent_t event = new_event();
  cudaEvent_t untimed = new_event(cudaEventDisableTiming);
  float milliseconds = 0;
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, event), cudaErrorInvalidResourceHandle);
  Gate gate(stream);
  ok(cudaEventRecord(event, stream));
  ok(cudaEventRecord(untimed, stream));
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, event), cudaErrorNotReady);
  gate.open();
  ok(cudaDeviceSynchronize());
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, untimed), cudaErrorInvalidResourceHandle);
}

TEST(Order, FreeingWaitsForEveryStream) {
  float* memory = on_device();
  Gate gate(new_stream());
  auto freed = std::async(std::launch::async, cudaFree, memory);
  EXPECT_EQ(freed.wait_for(std::chrono::milliseconds(60)), std::future_status::timeout);
  gate.open();
  ok(freed.get());
}

TEST(Order, AShortPauseOfTheHostLeavesNoGapBetweenEvents) {
  cudaStream_t stream = new_stream();
  cudaEvent_t start = new_event();
  cudaEvent_t end = new_event();
  const Time began = Clock::now();
  ok(cudaEventRecord(start, stream));
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  ok(cudaEventRecord(end, stream));
  if (Clock::now() - began > std::chrono::milliseconds(100)) GTEST_SKIP() << "the pause was not short";
  ok(cudaEventSynchronize(end));
  float milliseconds = 1;
  ok(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT_EQ(milliseconds, 0);
}

}  // namespace
}  // namespace stallmap::simulated
