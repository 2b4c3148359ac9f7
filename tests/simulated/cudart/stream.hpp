#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <future>

#include "simulated/model/gpu.hpp"

// Streams are threads, and the only ones that can touch device memory.
namespace stallmap::simulated {

/// Runs on the stream's thread. It is given its start on the model's timeline, and returns its end.
using Operation = std::function<Time(Time start)>;
/// Ready when an operation has ended.
using Marker = std::shared_future<Time>;

/// Throws unless the stream exists. Stream 0 is that of the current GPU.
int gpu_of_stream(cudaStream_t stream);
Marker enqueue(cudaStream_t stream, Operation operation);

/// These two are how the host sees progress.
bool reached(const Marker& marker);
void await(const Marker& marker);

/// Waits for every stream of the GPU, or of all with kAny.
void drain(int gpu);

}  // namespace stallmap::simulated
