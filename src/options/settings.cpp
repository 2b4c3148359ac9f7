#include "options/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace stallmap::options {
namespace {

template <class Value>
Value above_zero(Value value) {
  if (value == Value{}) throw base::UsageError("it must be above 0");
  return value;
}

}  // namespace

void Settings::add(const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) settings_.insert_or_assign(setting.name, setting);
}

std::optional<std::string> Settings::text(std::string_view name) const {
  // An unset shell variable must not pass for a default.
  return parsed(name, [](const std::string& value) {
    if (value.empty()) throw base::UsageError("the value is empty; give one, or leave the option out");
    return value;
  });
}

std::optional<base::Bytes> Settings::size(std::string_view name) const {
  return parsed(name, [](const std::string& value) { return above_zero(base::parse_size(value)); });
}

std::optional<base::Seconds> Settings::duration(std::string_view name) const {
  return parsed(name, [](const std::string& value) { return above_zero(base::parse_duration(value)); });
}

std::optional<std::int64_t> Settings::integer(std::string_view name, std::int64_t least,
                                              std::int64_t most) const {
  return parsed(name, [&](const std::string& value) { return base::parse_integer(value, least, most); });
}

std::optional<std::size_t> Settings::choice(std::string_view name,
                                            const std::vector<std::string>& words) const {
  return parsed(name, [&](const std::string& value) {
    const auto found = std::find(words.begin(), words.end(), base::lower_case(value));
    if (found == words.end())
      throw base::UsageError(fmt::format("'{}' is none of {}", value, base::join(words, ", ")));
    return static_cast<std::size_t>(found - words.begin());
  });
}

std::string suggestion(std::string_view word, const std::vector<std::string>& words, std::string_view prefix,
                       std::string_view otherwise) {
  const auto close = base::closest_word(word, words);
  return close ? fmt::format("; did you mean {}{}?", prefix, *close) : fmt::format("; {}", otherwise);
}

std::string needs(const Setting& setting, std::string_view other) {
  return setting.origin.starts_with("--") ? fmt::format("{} needs --{}", setting.origin, other)
                                          : fmt::format("{} needs {} to be set too", setting.origin, other);
}

}  // namespace stallmap::options
