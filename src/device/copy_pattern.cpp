#include "device/copy_pattern.hpp"

#include <cstring>

namespace stallmap::device {

void fill_pattern(std::byte* memory, std::size_t size, std::uint64_t seed) {
  std::uint64_t word = seed * kPatternStep;
  for (std::size_t offset = 0; offset + sizeof word <= size; offset += sizeof word, word += kPatternStep)
    std::memcpy(memory + offset, &word, sizeof word);
}

std::uint64_t count_wrong_words(const std::byte* memory, std::size_t size, std::uint64_t seed) {
  std::uint64_t wrong = 0;
  std::uint64_t word = seed * kPatternStep;
  for (std::size_t offset = 0; offset + sizeof word <= size; offset += sizeof word, word += kPatternStep)
    wrong += std::memcmp(memory + offset, &word, sizeof word) != 0 ? 1U : 0U;
  return wrong;
}

}  // namespace stallmap::device
