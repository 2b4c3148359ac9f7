#pragma once

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <future>
#include <thread>
#include <vector>

#include "simulated/checks/launches.hpp"
#include "simulated/cudart/stream.hpp"

// Each test has its own process, so nothing here is freed.
namespace stallmap::simulated {

inline constexpr std::size_t kSize = std::size_t{1} << 20U;

/// Before the first call of a stand-in.
inline void plant(const std::string& faults) {
  ::setenv("STALLMAP_SIM_FAULTS", faults.c_str(), 1);
}

inline void ok(cudaError_t code) {
  EXPECT_EQ(code, cudaSuccess) << cudaGetErrorName(code);
}

inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  ok(cudaEventCreateWithFlags(&event, flags));
  return event;
}

inline float* on_device(std::size_t size = kSize) {
  void* memory = nullptr;
  ok(cudaMalloc(&memory, size));
  return static_cast<float*>(memory);
}

inline float* pinned(std::size_t size = kSize) {
  void* memory = nullptr;
  ok(cudaMallocHost(&memory, size));
  return static_cast<float*>(memory);
}

inline float* on_device_with(const std::vector<float>& values) {
  float* memory = on_device(values.size() * sizeof(float));
  ok(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
  ok(cudaStreamSynchronize(nullptr));
  return memory;
}

inline std::vector<float> fetch(const float* memory, std::size_t count) {
  std::vector<float> values(count);
  ok(cudaMemcpy(values.data(), memory, count * sizeof(float), cudaMemcpyDeviceToHost));
  return values;
}

/// Holds a stream until it is opened, so that tests of order do not depend on timing.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) {
    enqueue(stream, [opened = opened_.get_future().share()](Time start) {
      opened.wait();
      return start;
    });
  }
  void open() { opened_.set_value(); }

 private:
  std::promise<void> opened_;
};

/// Whether the stream is still busy after long enough for any small piece of work.
inline bool is_stuck(cudaStream_t stream) {
  std::this_thread::sleep_for(std::chrono::milliseconds(60));
  return cudaStreamQuery(stream) == cudaErrorNotReady;
}

/// Of the work that `queue` puts into the stream that it is given.
template <class Queue>
double rate_of(double amount, Queue queue) {
  cudaStream_t stream = new_stream();
  cudaEvent_t start = new_event();
  cudaEvent_t end = new_event();
  Gate gate(stream);
  ok(cudaEventRecord(start, stream));
  queue(stream);
  ok(cudaEventRecord(end, stream));
  gate.open();
  ok(cudaEventSynchronize(end));
  float milliseconds = 0;
  ok(cudaEventElapsedTime(&milliseconds, start, end));
  return amount / (1e-3 * milliseconds - kLaunchSeconds);
}

inline double copy_rate(void* to, const void* from) {
  return rate_of(kSize,
                 [&](cudaStream_t stream) { ok(cudaMemcpyAsync(to, from, kSize, cudaMemcpyDefault, stream)); });
}

/// Counts two reads and a write.
inline double blend_rate(void* state, const void* update, std::size_t size = kSize) {
  return rate_of(3 * static_cast<double>(size),
                 [&](cudaStream_t stream) { ok(blend(stream, state, update, size)); });
}

inline testing::Matcher<double> about(double value) {
  return testing::DoubleNear(value, 0.001 * value);
}

}  // namespace stallmap::simulated
