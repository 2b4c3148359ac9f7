#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

#include "base/units.hpp"

namespace stallmap::base {

inline Bytes page_size() {
  return static_cast<Bytes>(::sysconf(_SC_PAGESIZE));
}

/// Whole pages of uninitialised memory, as direct I/O and pinning need them.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(Bytes at_least)
      : size_(round_up(std::max<Bytes>(at_least, 1), page_size())),
        data_(static_cast<std::byte*>(std::aligned_alloc(page_size(), size_))) {
    if (!data_) throw std::bad_alloc();
  }

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] Bytes size() const { return data_ ? size_ : 0; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data(), size()}; }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };
  Bytes size_ = 0;
  std::unique_ptr<std::byte, Free> data_;
};

}  // namespace stallmap::base
