#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/clock.hpp"

namespace stallmap::base {

using Bytes = std::size_t;
using SamplesPerSecond = double;

inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return divide_up(value, multiple) * multiple;
}

// The parsers throw a UsageError that quotes the text and shows a valid form.

/// "4096", "4K", "4k", "4KiB", "4KB" and "1.5G". Every suffix is binary, as in nccl-tests and IOR.
Bytes parse_size(std::string_view text);
/// "250us", "100ms", "30s", "5m", "1h" and "2d". A bare number is refused: it could be meant as any of them.
Seconds parse_duration(std::string_view text);
std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
/// A number above 0: "24.6e9", or "24.6G" with a decimal k, M, G, T or P.
double parse_amount(std::string_view text);
/// "8%" or "0.08"; 0 or more.
double parse_share(std::string_view text);
/// The same, up to the whole.
double parse_fraction(std::string_view text);
/// on/off, true/false, yes/no or 1/0.
bool parse_switch(std::string_view text);

/// The unit in which a rate has few digits and no leading zeros, for the figures of a table.
struct RateUnit {
  double bytes_per_s;
  const char* name;
};
RateUnit rate_unit(double bytes_per_s);

std::string format_size(double bytes);        ///< "97.5 MiB"
std::string format_rate(double bytes_per_s);  ///< "24.1 GB/s", "6.5 MB/s"
std::string format_duration(Seconds time);    ///< "36 ms"
std::string format_percent(double fraction);  ///< "41%"
/// One rate as a part of another: "44%". A rate that is not nothing is never "0%", but "under 1%".
std::string format_ratio(double ratio);
/// "11,900", with decimals only below 100.
std::string format_number(double value);

template <class Whole, class = std::enable_if_t<std::is_integral_v<Whole>>>
std::string format_size(Whole bytes) {
  return format_size(static_cast<double>(bytes));
}

}  // namespace stallmap::base
