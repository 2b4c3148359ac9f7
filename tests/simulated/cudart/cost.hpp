#pragma once

#include <cuda_runtime_api.h>

#include <vector>

#include "simulated/cudart/timeline.hpp"

// What a kernel does to memory. The runtime checks the ranges, and charges each to the path that it lies on.
namespace stallmap::simulated {

struct Touch {
  const void* first;
  std::size_t extent;  ///< bytes from `first` to the end of the last element
  std::size_t alignment;
  bool written;
  double moved;  ///< bytes on the path

  /// For a kernel that passes over the range several times, or skips parts.
  [[nodiscard]] Touch moving(double bytes) const { return {first, extent, alignment, written, bytes}; }
};

template <class Element>
Touch reads(const Element* first, std::size_t count) {
  const std::size_t bytes = count * sizeof(Element);
  return {const_cast<const std::remove_volatile_t<Element>*>(first), bytes, alignof(Element), false,
          static_cast<double>(bytes)};
}

template <class Element>
Touch writes(Element* first, std::size_t count) {
  Touch touch = reads(first, count);
  touch.written = true;
  return touch;
}

struct Cost {
  std::vector<Touch> touches;
  double efficiency = 1;     ///< the share of each path's rate that the kernel can use
  double extra_seconds = 0;  ///< on the SMs, such as for dependent loads
  bool waits = false;        ///< it ends when the host or another GPU lets it
};

/// Throws the Failure that a kernel on `gpu` would meet.
void check_reach(int gpu, const std::vector<Touch>& touches);
/// Moves managed pages too, so call it when the kernel runs.
Demand demand_of(int gpu, const Cost& cost, Time when);

/// Queues a kernel, of the product or of a library. A bad range poisons the GPU once the kernel's turn comes.
/// `flip` names the fault that corrupts the first range written.
void enqueue_kernel(cudaStream_t stream, const char* flip, const Cost& cost, std::function<void()> work,
                    std::function<void(Demand&, Time)> adjust = {});

}  // namespace stallmap::simulated
