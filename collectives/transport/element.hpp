#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>

#include "base/units.hpp"

// The element types and reductions of nccl-tests, in its order and with its names.
namespace stallmap::transport {

enum class Element {
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  half,
  float32,
  float64,
  bfloat16,
  f8e4m3,
  f8e5m2
};
inline constexpr std::array kElementNames{"int8", "uint8", "int32",  "uint32",   "int64",  "uint64",
                                          "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"};

enum class Reduce { sum, prod, max, min, avg, mulsum };
inline constexpr std::array kReduceNames{"sum", "prod", "max", "min", "avg", "mulsum"};

inline std::string name_of(Element element) {
  return kElementNames.at(static_cast<std::size_t>(element));
}
inline std::string name_of(Reduce reduce) {
  return kReduceNames.at(static_cast<std::size_t>(reduce));
}

/// What a rank multiplies its input by in a `mulsum`.
constexpr int premultiplier(int rank) {
  return 1 + rank % 2;
}

/// A float that C++20 lacks. It rounds to nearest even and saturates. It has no infinity and no NaN: their
/// codes read as large numbers, which no check expects.
template <class Code, int kExponentBits, int kFractionBits>
class SmallFloat {
 public:
  static constexpr int kFraction = kFractionBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;

  SmallFloat() = default;
  explicit SmallFloat(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(std::abs(value));
    const std::uint32_t rounded = (bits + (1U << (kDropped - 1)) - 1 + ((bits >> kDropped) & 1U)) >> kDropped;
    const std::uint32_t magnitude = bits < (kRebias + kOne) << kDropped
                                        ? static_cast<std::uint32_t>(std::rint(std::abs(value) / least()))
                                        : std::min(rounded - kRebias, kSign - kOne - 1);
    code_ = static_cast<Code>(magnitude | (std::signbit(value) ? kSign : 0U));
  }
  explicit operator float() const {
    const std::uint32_t magnitude = code_ & (kSign - 1);
    const float value = magnitude < kOne ? static_cast<float>(magnitude) * least()
                                         : std::bit_cast<float>((magnitude + kRebias) << kDropped);
    return (code_ & kSign) != 0 ? -value : value;
  }

 private:
  static constexpr unsigned kDropped = 23 - kFractionBits;
  static constexpr std::uint32_t kOne = 1U << kFractionBits;
  static constexpr std::uint32_t kSign = kOne << kExponentBits;
  static constexpr std::uint32_t kRebias = (127 - kBias) * kOne;
  static constexpr float least() { return std::bit_cast<float>((kRebias + kOne) << kDropped) / kOne; }

  Code code_ = 0;
};

/// Calls `visit` with a value of the type as it is stored, and one of the type to compute in.
template <class Visit>
auto with_element(Element element, const Visit& visit) {
  switch (element) {
    case Element::int8:
      return visit(std::int8_t{}, int{});
    case Element::uint8:
      return visit(std::uint8_t{}, unsigned{});
    case Element::int32:
      return visit(std::int32_t{}, std::int64_t{});
    case Element::uint32:
      return visit(std::uint32_t{}, std::uint32_t{});
    case Element::int64:
      return visit(std::int64_t{}, std::int64_t{});
    case Element::uint64:
      return visit(std::uint64_t{}, std::uint64_t{});
    case Element::half:
      return visit(SmallFloat<std::uint16_t, 5, 10>{}, float{});
    case Element::float32:
      return visit(float{}, float{});
    case Element::float64:
      return visit(double{}, double{});
    case Element::bfloat16:
      return visit(SmallFloat<std::uint16_t, 8, 7>{}, float{});
    case Element::f8e4m3:
      return visit(SmallFloat<std::uint8_t, 4, 3>{}, float{});
    case Element::f8e5m2:
      break;
  }
  return visit(SmallFloat<std::uint8_t, 5, 2>{}, float{});
}

inline base::Bytes width_of(Element element) {
  return with_element(element, [](auto stored, auto /*wide*/) { return sizeof stored; });
}

/// `number` as an element, in the first bytes.
inline std::array<std::byte, 8> encode(Element element, double number) {
  return with_element(element, [&]<class Stored, class Wide>(Stored, Wide) {
    std::array<std::byte, 8> bytes{};
    std::ranges::copy(
        std::bit_cast<std::array<std::byte, sizeof(Stored)>>(static_cast<Stored>(static_cast<Wide>(number))),
        bytes.begin());
    return bytes;
  });
}

inline double decode(Element element, const std::byte* bytes) {
  return with_element(element, [&]<class Stored, class Wide>(Stored, Wide) {
    std::array<std::byte, sizeof(Stored)> own{};
    std::copy_n(bytes, own.size(), own.begin());
    return static_cast<double>(static_cast<Wide>(std::bit_cast<Stored>(own)));
  });
}

}  // namespace stallmap::transport
