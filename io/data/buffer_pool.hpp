#pragma once

#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/aligned_buffer.hpp"

namespace stallmap::data {

/// Reuses read buffers, because faulting fresh pages in would cost more CPU than the read. Any thread may use
/// it. It must be owned by a shared_ptr.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  /// The buffer goes back to the pool with its last owner.
  std::shared_ptr<base::AlignedBuffer> take(base::Bytes at_least) {
    const base::Bytes size = std::bit_ceil(std::max(at_least, base::page_size()));
    std::unique_ptr<base::AlignedBuffer> buffer = reuse(size);
    if (!buffer) buffer = std::make_unique<base::AlignedBuffer>(size);
    return {buffer.release(), [pool = shared_from_this()](base::AlignedBuffer* used) {
              const std::lock_guard lock(pool->mutex_);
              pool->idle_[used->size()].emplace_back(used);
            }};
  }

 private:
  std::unique_ptr<base::AlignedBuffer> reuse(base::Bytes size) {
    const std::lock_guard lock(mutex_);
    auto& idle = idle_[size];
    if (idle.empty()) return nullptr;
    std::unique_ptr<base::AlignedBuffer> buffer = std::move(idle.back());
    idle.pop_back();
    return buffer;
  }

  std::mutex mutex_;
  std::map<base::Bytes, std::vector<std::unique_ptr<base::AlignedBuffer>>> idle_;
};

}  // namespace stallmap::data
