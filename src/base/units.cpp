#include "base/units.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stallmap::base {
namespace {

struct Quantity {
  double number;
  std::string unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  return Quantity{number, lower_case(trim(text.substr(digits.size())))};
}

std::optional<double> size_factor(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1.0;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return std::nullopt;
  return std::pow(1024.0, static_cast<double>(power + 1));
}

}  // namespace

Bytes parse_size(std::string_view text) {
  const auto quantity = split_quantity(text);
  const auto factor = quantity ? size_factor(quantity->unit) : std::nullopt;
  if (!factor || (*factor == 1.0 && quantity->number != std::floor(quantity->number))) {
    throw UsageError(fmt::format("'{}' is not a size; write it like 4096, 256K, 100M or 1.5G", text));
  }
  const double bytes = quantity->number * *factor;
  if (bytes > 0x1p53) throw UsageError(fmt::format("'{}' is too large; the limit is 8192T", text));
  return static_cast<Bytes>(std::llround(bytes));
}

Seconds parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 8> kUnits{
      {{"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
  const auto quantity = split_quantity(text);
  for (const auto& [unit, factor] : kUnits) {
    if (!quantity || quantity->unit != unit) continue;
    // Dividing keeps "100ms" at exactly 0.1, which multiplying by 1e-3 does not for every number.
    const Seconds time(factor < 1 ? quantity->number / std::round(1 / factor) : quantity->number * factor);
    if (time > std::chrono::days(365)) throw UsageError(fmt::format("'{}' is over the limit of a year", text));
    return time;
  }
  throw UsageError(fmt::format("'{}' is not a duration; give a unit, as in 250us, 100ms, 30s or 5m", text));
}

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::string_view digits = trim(text);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end() || value < least || value > most) {
    throw UsageError(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return value;
}

double parse_amount(std::string_view text) {
  const std::string_view digits = trim(text);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  const std::string unit = lower_case(trim({end, digits.end()}));
  const std::size_t power = unit.empty()       ? 0
                            : unit.size() == 1 ? std::string_view(" kmgtp").find(unit)
                                               : std::string_view::npos;
  if (error != std::errc{} || power == std::string_view::npos || !(value > 0 && value < 1e30)) {
    throw UsageError(fmt::format("'{}' is not a number above 0; write it like 24.6e9 or 24.6G", text));
  }
  return value * std::pow(1000.0, static_cast<double>(power));
}

double parse_share(std::string_view text) {
  const auto quantity = split_quantity(text);
  if (!quantity || !(quantity->unit.empty() || quantity->unit == "%"))
    throw UsageError(fmt::format("'{}' is not a share; write it like 8% or 0.08", text));
  return quantity->number / (quantity->unit.empty() ? 1 : 100);
}

double parse_fraction(std::string_view text) {
  const double fraction = parse_share(text);
  if (fraction > 1) throw UsageError(fmt::format("'{}' is over the whole; write it like 0.5 or 50%", text));
  return fraction;
}

bool parse_switch(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "on" || word == "true" || word == "yes" || word == "1") return true;
  if (word == "off" || word == "false" || word == "no" || word == "0") return false;
  throw UsageError(fmt::format("'{}' is neither on nor off", text));
}

std::string format_size(double bytes) {
  for (const char* unit : {"B", "KiB", "MiB", "GiB", "TiB"}) {
    if (bytes < 1024) return fmt::format("{} {}", format_number(bytes), unit);
    bytes /= 1024;
  }
  return format_number(bytes) + " PiB";
}

RateUnit rate_unit(double bytes_per_s) {
  // GB/s is the largest, since that is how the fastest memories are rated too.
  for (const RateUnit unit : {RateUnit{1, "B/s"}, RateUnit{1e3, "kB/s"}, RateUnit{1e6, "MB/s"}}) {
    if (std::abs(bytes_per_s) < 999.5 * unit.bytes_per_s) return unit;
  }
  return {1e9, "GB/s"};
}

std::string format_rate(double bytes_per_s) {
  const RateUnit unit = rate_unit(bytes_per_s);
  return format_number(bytes_per_s / unit.bytes_per_s) + " " + unit.name;
}

std::string format_duration(Seconds time) {
  const double seconds = time.count();
  // Just under a unit, rounding would give "1,000 ms".
  if (std::abs(seconds) < 0.9995e-3) return format_number(seconds * 1e6) + " us";
  if (std::abs(seconds) < 0.9995) return format_number(seconds * 1e3) + " ms";
  return format_number(seconds) + " s";
}

std::string format_percent(double fraction) {
  return fmt::format("{:.0f}%", std::round(fraction * 100) + 0.0);  // adding 0 turns -0 into 0
}

std::string format_ratio(double ratio) {
  return ratio > 0 && ratio < 0.005 ? "under 1%" : format_percent(ratio);
}

std::string format_number(double value) {
  if (std::abs(value) < 99.95 || !std::isfinite(value)) return fmt::format("{:.3g}", value);
  std::string digits = fmt::format("{:.0f}", std::abs(value));
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return value < 0 ? '-' + digits : digits;
}

}  // namespace stallmap::base
