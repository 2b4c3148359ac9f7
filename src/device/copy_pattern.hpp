#pragma once

#include <cstddef>
#include <cstdint>

// The bytes that `peer` copies. Word i is (seed + i) x kPatternStep. The step is odd, so no two words are
// alike, and a copy that lands at the wrong offset or comes from the wrong buffer shows. nvcc compiles this
// header at C++17.
namespace stallmap::device {

inline constexpr std::uint64_t kPatternStep = 0x9e3779b97f4a7c15ULL;

/// These two take host memory, and a size in bytes.
void fill_pattern(std::byte* memory, std::size_t size, std::uint64_t seed);
/// The number of 8-byte words that differ.
std::uint64_t count_wrong_words(const std::byte* memory, std::size_t size, std::uint64_t seed);

}  // namespace stallmap::device
