#include "io/data/shuffle.hpp"

#include <bit>
#include <utility>

namespace stallmap::data {
namespace {

std::uint64_t scramble(std::uint64_t value) {
  for (int round = 0; round < 2; ++round) value = (value ^ (value >> 32U)) * 0x9e3779b97f4a7c15U;
  return value ^ (value >> 32U);
}

}  // namespace

// A Feistel network permutes the numbers below a power of four. Applying it again until the result is in
// range makes that a permutation of the range.
std::uint64_t shuffled(std::uint64_t position, std::uint64_t size, std::uint64_t seed) {
  const auto half = static_cast<unsigned>(std::bit_width(size) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  const std::uint64_t key = scramble(seed + 1);
  do {
    std::uint64_t left = position >> half;
    std::uint64_t right = position & mask;
    for (std::uint64_t round = 0; round < 6; ++round) {
      left = std::exchange(right, left ^ (scramble(key ^ (right << 3U) ^ round) & mask));
    }
    position = (left << half) | right;
  } while (position >= size);
  return position;
}

}  // namespace stallmap::data
