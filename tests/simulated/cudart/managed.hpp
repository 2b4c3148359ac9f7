#pragma once

#include "simulated/cudart/allocations.hpp"

namespace stallmap::simulated {

struct Residence {
  double faulted_bytes = 0;
  double remote_share = 0;  ///< of the pages, those that stay on the host
};

/// Migrates the pages of a range that a kernel touches.
Residence touch_pages(const Allocation& memory, const void* first, std::size_t size, int gpu);

}  // namespace stallmap::simulated
