#include <fmt/format.h>

#include "base/error.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"

namespace stallmap::base {
namespace {

[[noreturn]] void refuse(std::string_view list, const std::string& why) {
  throw UsageError(fmt::format("the host list '{}' {}", list.substr(0, 80), why));
}

void check_count(std::string_view list, std::size_t count) {
  if (count > kMostHosts) refuse(list, "has over 1,000,000 names");
}

/// A range keeps the width of its first number.
std::vector<std::string> numbers_in(std::string_view list, std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(ranges, ',')) {
    const std::string first(trim(range.substr(0, range.find('-'))));
    const std::string last(trim(range.substr(range.find('-') + 1)));
    for (const std::string& end : {first, last}) {
      if (end.empty() || end.size() > 18 || end.find_first_not_of("0123456789") != std::string::npos)
        refuse(list, fmt::format("has '{}' where a number or a range belongs", range));
    }
    const std::uint64_t low = std::stoull(first);
    const std::uint64_t high = std::stoull(last);
    if (high < low) refuse(list, fmt::format("has the range {}, which runs backwards", range));
    check_count(list, numbers.size() + high - low + 1);
    for (std::uint64_t number = low; number <= high; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, first.size()));
  }
  if (numbers.empty()) refuse(list, "has empty brackets");
  return numbers;
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  std::vector<std::string> names{""};
  for (std::size_t at = 0; at <= list.size(); ++at) {
    const char next = at < list.size() ? list[at] : ',';
    if (next == ',' || next == ' ' || next == '\t' || next == '\n') {
      check_count(list, hosts.size() + names.size());
      if (!names[0].empty()) hosts.insert(hosts.end(), names.begin(), names.end());
      names = {""};
    } else if (next == '[') {
      const std::size_t end = list.find(']', at);
      if (end == std::string_view::npos) refuse(list, "lacks a ]");
      const std::vector<std::string> numbers = numbers_in(list, list.substr(at + 1, end - at - 1));
      check_count(list, names.size() * numbers.size());
      std::vector<std::string> longer;
      for (const std::string& name : names) {
        for (const std::string& number : numbers) longer.push_back(name + number);
      }
      names = std::move(longer);
      at = end;
    } else {
      if (next == ']') refuse(list, "lacks a [");
      for (std::string& name : names) name += next;
    }
    if (names[0].size() > 255) refuse(list, "has a name of over 255 characters");
  }
  return hosts;
}

}  // namespace stallmap::base
