#include <fmt/format.h>

#include <charconv>

#include "base/files.hpp"
#include "base/text.hpp"
#include "collectives/sweep/request.hpp"

namespace stallmap::sweep {
namespace {

std::optional<std::uint32_t> number_in(std::string_view text) {
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : text.starts_with('0') ? 8 : 10;
  if (base == 16 || base == 2) text.remove_prefix(2);
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::int64_t split_colour(const std::string& rule, int rank) {
  constexpr std::array<std::string_view, 8> kWords{"and", "&", "or", "|", "mod", "%", "div", "/"};
  const std::string text = base::lower_case(base::trim(rule));
  const auto own = static_cast<std::uint32_t>(rank);
  for (std::size_t word = 0; word < kWords.size(); ++word) {
    if (!text.starts_with(kWords.at(word))) continue;
    const auto value = number_in(base::trim(std::string_view(text).substr(kWords.at(word).size())));
    if (value && word < 4) return word < 2 ? own & *value : own | *value;
    if (value && *value > 0) return word < 6 ? own % *value : own / *value;
  }
  throw base::UsageError(
      fmt::format("NCCL_TESTS_SPLIT is '{}'; write AND, OR, MOD or DIV and a number, as in 'MOD 8' for rails "
                  "or 'DIV 8' for nodes",
                  rule));
}

std::pair<std::int64_t, transport::Group> own_group(world::World& world) {
  const std::string rule = world.on_root([]() -> std::string {
    const auto mask = base::environment_variable("NCCL_TESTS_SPLIT_MASK");
    if (!mask) return base::environment_variable("NCCL_TESTS_SPLIT").value_or("AND 0");
    const std::string digits = base::lower_case(base::trim(*mask));
    const std::string number = digits.starts_with("0x") ? digits : "0x" + digits;
    if (!number_in(number))
      throw base::UsageError(
          fmt::format("NCCL_TESTS_SPLIT_MASK is '{}', which is no hexadecimal number", *mask));
    return "AND " + number;
  });
  const std::int64_t colour = split_colour(rule, world.rank());
  std::vector<int> members;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (split_colour(rule, rank) == colour) members.push_back(rank);
  }
  return {colour, transport::Group(std::move(members), world.rank())};
}

}  // namespace stallmap::sweep
