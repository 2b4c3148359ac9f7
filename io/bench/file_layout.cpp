#include "io/bench/file_layout.hpp"

#include <fmt/format.h>

#include <cstring>
#include <filesystem>

#include "base/text.hpp"
#include "io/data/shuffle.hpp"

namespace stallmap::bench {

std::string file_name(const BenchRequest& request, int owner) {
  if (!request.file_per_rank) return request.path;
  const std::vector<std::string> choices = base::split(request.path, '@');
  std::filesystem::path path = choices[static_cast<std::size_t>(owner) % choices.size()];
  if (request.folder_per_rank) path = path.parent_path() / std::to_string(owner) / path.filename();
  return fmt::format("{}.{:08}", path.string(), owner);
}

Extent::Extent(const BenchRequest& request, int owner, int ranks)
    : transfer_(request.transfer),
      first_(request.file_per_rank ? 0 : static_cast<base::Bytes>(owner) * request.block),
      stride_(request.block * static_cast<base::Bytes>(request.file_per_rank ? 1 : ranks)),
      in_block_(request.block / request.transfer),
      transfers_(in_block_ * request.segments),
      random_(request.random_offsets),
      seed_(request.seed + static_cast<std::uint64_t>(owner)) {}

base::Bytes Extent::place(std::uint64_t slot) const {
  return first_ + slot / in_block_ * stride_ + slot % in_block_ * transfer_;
}

std::uint64_t Extent::transfers_within(base::Bytes file_size) const {
  if (file_size <= first_) return 0;
  const base::Bytes rest = file_size - first_;
  return std::min(transfers_, rest / stride_ * in_block_ + std::min(in_block_, rest % stride_ / transfer_));
}

base::Bytes Extent::offset(std::uint64_t turn) const {
  if (random_ == 0) return place(turn);
  const std::uint64_t segment = turn / in_block_;
  if (random_ == 1) return place(segment * in_block_ + data::shuffled(turn % in_block_, in_block_, seed_));
  return place(data::shuffled(0, transfers_ / in_block_, (seed_ << 32U) + segment) * in_block_ +
               turn % in_block_);
}

int owner_to_read(const BenchRequest& request, int rank, int ranks, int node_stride, int iteration) {
  if (request.shuffle_ranks) {
    return static_cast<int>(data::shuffled(static_cast<std::uint64_t>(rank), static_cast<std::uint64_t>(ranks),
                                           request.seed + static_cast<std::uint64_t>(iteration)));
  }
  return static_cast<int>((rank + std::int64_t{request.shift_nodes} * node_stride) % ranks);
}

void fill_pattern(std::span<std::byte> transfer, int owner, std::uint32_t signature) {
  // The signature is a signed int to IOR, and a negative one spills into the upper half.
  const auto start = static_cast<std::uint64_t>(std::int64_t{static_cast<std::int32_t>(signature)});
  for (std::size_t place = 0; place < transfer.size() / 8; ++place) {
    const std::uint64_t word = static_cast<std::uint64_t>(owner) << 32U | (start + place);
    std::memcpy(&transfer[place * 8], &word, 8);
  }
}

}  // namespace stallmap::bench
