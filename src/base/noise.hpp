#pragma once

#include <cstdint>
#include <cstring>
#include <span>

namespace stallmap::base {

/// SplitMix64: several gigabytes a second of bytes that no storage can compress or deduplicate.
class Noise {
 public:
  /// Neighbouring seeds give unrelated streams.
  explicit Noise(std::uint64_t seed) : state_(seed) { state_ = (*this)(); }

  std::uint64_t operator()() {
    std::uint64_t value = state_ += 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31U);
  }
  /// From 0 to below 1.
  double fraction() { return static_cast<double>((*this)() >> 11U) * 0x1p-53; }

  void fill(std::span<char> bytes) {
    for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
      const std::uint64_t word = (*this)();
      std::memcpy(bytes.data(), &word, 8);
    }
    for (char& byte : bytes) byte = static_cast<char>((*this)());
  }

 private:
  std::uint64_t state_;
};

}  // namespace stallmap::base
