#include "base/host_list.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"

namespace stallmap::base {
namespace {

/// Numbers as written, with their leading zeros, in order of length and then value.
using Numbers = std::set<std::pair<std::size_t, std::string>>;

/// A range expands to the width of its first number, so "9-10" and "09-10" are ranges but "9-010" is not.
std::string ranges(const Numbers& numbers) {
  std::vector<std::string> parts;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const std::string first = next->second;
    std::string last = first;
    while (++next != numbers.end() &&
           next->second == fmt::format("{:0{}}", std::stoll(last) + 1, first.size())) {
      last = next->second;
    }
    parts.push_back(first);
    if (last != first) parts.back().append("-").append(last);
  }
  return join(parts, ",");
}

}  // namespace

std::string host_list(const std::vector<std::string>& hosts) {
  constexpr std::size_t kMostDigits = 18;
  std::map<std::string, Numbers> numbered;
  std::set<std::string> parts;
  for (const std::string& host : hosts) {
    const std::size_t start = host.find_last_not_of("0123456789") + 1;
    const std::size_t digits = host.size() - start;
    if (digits == 0 || digits > kMostDigits) {
      parts.insert(host);
    } else {
      numbered[host.substr(0, start)].emplace(digits, host.substr(start));
    }
  }
  for (const auto& [prefix, numbers] : numbered) {
    parts.insert(numbers.size() == 1 ? prefix + ranges(numbers) : prefix + "[" + ranges(numbers) + "]");
  }
  return join({parts.begin(), parts.end()}, ",");
}

std::string rank_list(const std::vector<int>& ranks) {
  Numbers numbers;
  for (const int rank : ranks) numbers.emplace(std::to_string(rank).size(), std::to_string(rank));
  return (numbers.size() == 1 ? "rank " : "ranks ") + ranges(numbers);
}

std::string short_ranks(const std::vector<int>& ranks) {
  const int stride = ranks.size() > 2 ? ranks[1] - ranks[0] : 0;
  const auto uneven = [&](int one, int next) { return next - one != stride; };
  if (stride <= 0 || std::ranges::adjacent_find(ranks, uneven) != ranks.end())
    return fmt::format("{}", fmt::join(ranks, ","));
  return fmt::format("{}-{}{}", ranks.front(), ranks.back(), stride > 1 ? fmt::format(":{}", stride) : "");
}

std::vector<int> expand_ranks(std::string_view list) {
  const auto take = [&](char mark) {
    const bool there = list.starts_with(mark);
    list.remove_prefix(there ? 1 : 0);
    return there;
  };
  const auto number = [&] {
    int value = -1;
    list.remove_prefix(static_cast<std::size_t>(
        std::from_chars(list.data(), list.data() + list.size(), value).ptr - list.data()));
    return value < kMostRanks ? value : -1;
  };
  std::vector<int> ranks;
  while (!list.empty()) {
    if (take('[') || take(']') || take(',') || take(' ')) continue;
    const int first = number();
    const int last = take('-') ? number() : first;
    const int stride = take(':') ? number() : 1;
    if (first < 0 || last < first || stride < 1 || std::ssize(ranks) > kMostRanks) return {};
    for (int rank = first; rank <= last; rank += stride) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace stallmap::base
