#include "simulated/cudart/managed.hpp"

#include <algorithm>
#include <span>

#include "simulated/cudart/context.hpp"
#include "simulated/cudart/stream.hpp"

namespace stallmap::simulated {
namespace {

using Page = ManagedPages::Page;

std::span<Page> pages_of(const Allocation& memory, const void* first, std::size_t size) {
  const auto offset = static_cast<std::size_t>(static_cast<const std::byte*>(first) - memory.base);
  const std::size_t begin = offset / ManagedPages::kSize;
  return std::span(memory.managed->pages).subspan(begin, (offset + size - 1) / ManagedPages::kSize + 1 - begin);
}

/// Returns the bytes moved. Pages that find no room on a GPU are evicted again at once.
double migrate(const Allocation& memory, std::span<Page> pages, int place, bool forced) {
  const std::vector<Page>& all = memory.managed->pages;
  auto room = static_cast<std::ptrdiff_t>(all.size());
  if (place != kHost) {
    room = static_cast<std::ptrdiff_t>((usable_memory(place) - memory_in_use(place)) / ManagedPages::kSize) -
           std::count_if(all.begin(), all.end(), [&](const Page& page) { return page.place == place; });
  }
  double moved = 0;
  for (Page& page : pages) {
    if (page.place == place || (!forced && page.prefers_host && page.place == kHost)) continue;
    moved += ManagedPages::kSize;
    page.place = room-- > 0 ? place : kHost;
  }
  return moved;
}

Allocation managed_range(const void* first, std::size_t size) {
  const auto memory = find_allocation(first);
  if (!memory || !memory->managed || size == 0 || !memory->holds(first, size)) {
    throw Failure{cudaErrorInvalidValue, "the range is not managed memory"};
  }
  return *memory;
}

void require_concurrent_access(int gpu) {
  require(gpu == kHost || !planted("no_concurrent_managed", gpu), cudaErrorInvalidDevice,
          "the GPU has no concurrent managed access");
}

void prefetch(const void* first, std::size_t size, int place, cudaStream_t stream) {
  const Allocation memory = managed_range(first, size);
  const int gpu = gpu_of_stream(stream);
  require_concurrent_access(gpu);
  enqueue(stream, [=](Time start) {
    std::unique_lock lock(memory.managed->mutex);
    const double bytes = migrate(memory, pages_of(memory, first, size), place, true);
    lock.unlock();
    const Load load{place == kHost ? gpu : kHost, place, bytes / pcie_rate(gpu)};
    return perform(gpu, start, {.loads = {load}, .device_bytes = bytes}, [] {});
  });
}

void advise(const void* first, std::size_t size, cudaMemoryAdvise advice, int place) {
  const Allocation memory = managed_range(first, size);
  require_concurrent_access(place);
  if (advice != cudaMemAdviseSetPreferredLocation && advice != cudaMemAdviseUnsetPreferredLocation) return;
  const std::lock_guard lock(memory.managed->mutex);
  for (Page& page : pages_of(memory, first, size)) {
    page.prefers_host = advice == cudaMemAdviseSetPreferredLocation && place == kHost;
  }
}

}  // namespace

Residence touch_pages(const Allocation& memory, const void* first, std::size_t size, int gpu) {
  const std::lock_guard lock(memory.managed->mutex);
  const std::span<Page> pages = pages_of(memory, first, size);
  const auto remote = std::count_if(pages.begin(), pages.end(),
                                    [](const Page& page) { return page.prefers_host && page.place == kHost; });
  return {migrate(memory, pages, gpu, false), static_cast<double>(remote) / static_cast<double>(pages.size())};
}

}  // namespace stallmap::simulated

using namespace stallmap::simulated;

#if CUDART_VERSION >= 13000

namespace {

int place_of(cudaMemLocation location) {
  require(location.type != cudaMemLocationTypeInvalid, cudaErrorInvalidValue, "the location has no type");
  return location.type == cudaMemLocationTypeDevice ? gpu_of(location.id) : kHost;
}

}  // namespace

cudaError_t cudaMemPrefetchAsync(const void* devPtr, size_t count, cudaMemLocation location, unsigned flags,
                                 cudaStream_t stream) {
  return api([&] {
    require(flags == 0, cudaErrorInvalidValue, "the flags of a prefetch must be 0");
    prefetch(devPtr, count, place_of(location), stream);
  });
}

cudaError_t cudaMemAdvise(const void* devPtr, size_t count, cudaMemoryAdvise advice, cudaMemLocation location) {
  return api([&] { advise(devPtr, count, advice, place_of(location)); });
}

#else

cudaError_t cudaMemPrefetchAsync(const void* devPtr, size_t count, int dstDevice, cudaStream_t stream) {
  return api(
      [&] { prefetch(devPtr, count, dstDevice == cudaCpuDeviceId ? kHost : gpu_of(dstDevice), stream); });
}

cudaError_t cudaMemAdvise(const void* devPtr, size_t count, cudaMemoryAdvise advice, int device) {
  return api([&] { advise(devPtr, count, advice, device == cudaCpuDeviceId ? kHost : gpu_of(device)); });
}

#endif
