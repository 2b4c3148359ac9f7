#pragma once

#include <atomic>
#include <cstdint>

namespace stallmap::data {

/// The element at `position` of a random permutation of 0 to `size` - 1. It needs no memory, so every rank
/// can follow the same shuffle of a large list.
std::uint64_t shuffled(std::uint64_t position, std::uint64_t size, std::uint64_t seed);

/// A rank's share of the files, as a distributed sampler deals them: each epoch is a new shuffle of the whole
/// list, dealt out in turn. The position carries over from one probe to the next, so that each reads files
/// that a server is not yet caching. Any thread may call next().
class FileOrder {
 public:
  FileOrder(std::uint64_t files, int rank, int ranks, std::uint64_t seed)
      : files_(files),
        ranks_(static_cast<std::uint64_t>(ranks)),
        seed_(seed),
        position_(static_cast<std::uint64_t>(rank)) {}

  std::uint64_t next() {
    const std::uint64_t position = position_.fetch_add(ranks_);
    return shuffled(position % files_, files_, seed_ + position / files_);
  }

 private:
  std::uint64_t files_;
  std::uint64_t ranks_;
  std::uint64_t seed_;
  std::atomic<std::uint64_t> position_;
};

}  // namespace stallmap::data
