#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "simulated/cudart/timeline.hpp"

// The table of all memory that CUDA knows. Anything else is pageable host memory.
namespace stallmap::simulated {

/// Where the pages of managed memory are. Only kernels and prefetches move them: the host's touches go unseen.
struct ManagedPages {
  static constexpr std::size_t kSize = std::size_t{64} << 10U;
  struct Page {
    int place = kHost;
    bool prefers_host = false;
  };
  std::mutex mutex;
  std::vector<Page> pages;
};

struct Allocation {
  enum class Kind {
    device,
    imported,  ///< device memory that was mapped from a handle
    managed,
    pinned,
    registered
  };
  Kind kind;
  std::byte* base;
  std::size_t size;
  int gpu = kHost;     ///< whose memory it is
  int mapped_by = -1;  ///< a GPU that reaches it without cudaDeviceEnablePeerAccess
  int file = -1;       ///< the memfd behind device memory
  double rate = 0;     ///< if set, the rate from mapped_by, in place of the path to `gpu`
  std::shared_ptr<ManagedPages> managed{};

  [[nodiscard]] bool on_device() const { return kind == Kind::device || kind == Kind::imported; }
  [[nodiscard]] bool holds(const void* pointer, std::size_t bytes) const;
};

void add_allocation(const Allocation& allocation);
void remove_allocation(const void* base);
/// The one that `pointer` lies in.
std::optional<Allocation> find_allocation(const void* pointer);
bool overlaps_allocation(const void* pointer, std::size_t size);
std::size_t memory_in_use(int gpu);

/// A memfd full of NaNs, since new device memory is not cleared.
int make_device_file(std::size_t size);
/// Maps the file so that only threads with DeviceAccess can touch it, at `address` if that is given.
std::byte* map_device_file(int file, std::size_t size, void* address = nullptr);

/// Lets this thread touch device memory while it lives. Where the CPU has no protection keys, all can.
class DeviceAccess {
 public:
  DeviceAccess();
  ~DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
};

}  // namespace stallmap::simulated
