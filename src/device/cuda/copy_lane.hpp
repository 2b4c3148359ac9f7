#pragma once

#include "device/copier.hpp"
#include "device/cuda/runtime.hpp"

namespace stallmap::device::cuda {

/// Small things that a lane needs. They are allocated once for a GPU, because freeing memory waits for all of
/// its streams, and so for the other lanes.
struct LaneKit {
  int multiprocessors = 1;
  /// A word of pinned memory, which only rises.
  Region gate;
  /// A counter in the GPU's memory.
  Region counter;
};

/// For the current GPU. Only a transfer that is alone on it uses the gate or the counter.
std::unique_ptr<Lane> make_lane(const Transfer& transfer, const LaneKit& kit);

/// Sleeps until the event is reached. cudaEventSynchronize would spin on a core that other lanes need.
void sleep_until(const StreamEvent& event);

/// Zeroes a counter in the GPU's memory, and reads it once the stream's earlier work has ended.
void reset_counter(const Region& counter, const Stream& stream);
std::uint64_t read_counter(const Region& counter, const Stream& stream);

}  // namespace stallmap::device::cuda
