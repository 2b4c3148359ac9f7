#pragma once

#include <span>

#include "io/bench/request.hpp"

// IOR's file names, offsets and data, so that each tool reads and checks the other's files.
namespace stallmap::bench {

std::string file_name(const BenchRequest& request, int owner);

/// The part of the data that one rank writes, in the order in which it is gone through.
class Extent {
 public:
  Extent(const BenchRequest& request, int owner, int ranks);

  [[nodiscard]] std::uint64_t transfers() const { return transfers_; }
  /// Where its last byte ends in the file.
  [[nodiscard]] base::Bytes end() const { return place(transfers_ - 1) + transfer_; }
  /// How many of its transfers lie whole within a file of that size.
  [[nodiscard]] std::uint64_t transfers_within(base::Bytes file_size) const;
  /// The offset of the transfer that comes at `turn`, which is below transfers().
  [[nodiscard]] base::Bytes offset(std::uint64_t turn) const;

 private:
  [[nodiscard]] base::Bytes place(std::uint64_t slot) const;

  base::Bytes transfer_;
  base::Bytes first_;
  base::Bytes stride_;
  std::uint64_t in_block_;
  std::uint64_t transfers_;
  int random_;
  std::uint64_t seed_;
};

/// The rank whose data `rank` reads. `node_stride` is how far away the same place on the next node is.
int owner_to_read(const BenchRequest& request, int rank, int ranks, int node_stride, int iteration);

/// Every transfer of a rank holds the same: words of 64 bits, with the rank in the upper half, and in the lower
/// the signature plus the word's place.
void fill_pattern(std::span<std::byte> transfer, int owner, std::uint32_t signature);

}  // namespace stallmap::bench
