#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"

namespace stallmap::options {

/// An option's value as it was written.
struct Setting {
  std::string name;  ///< the long option, without its dashes
  std::string value;
  std::string origin;     ///< how to find it: "--time", or "site.conf, line 3: time"
  std::string section{};  ///< the only command that it is for, if any
};

/// Options from several sources, of which the last one added wins. The getters return nothing for an option
/// that was not given, and throw a UsageError that says where a bad value came from.
class Settings {
 public:
  void add(const std::vector<Setting>& settings);
  void remove(const std::string& name) { settings_.erase(name); }

  [[nodiscard]] bool has(std::string_view name) const { return settings_.contains(name); }
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view name) const {
    return parsed(name, base::parse_switch);
  }
  /// Sizes and durations must be above 0.
  [[nodiscard]] std::optional<base::Bytes> size(std::string_view name) const;
  [[nodiscard]] std::optional<base::Seconds> duration(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name, std::int64_t least,
                                                    std::int64_t most) const;
  /// The place of the value among `words`.
  [[nodiscard]] std::optional<std::size_t> choice(std::string_view name,
                                                  const std::vector<std::string>& words) const;

  template <class Parse>
  [[nodiscard]] auto parsed(std::string_view name, const Parse& parse) const
      -> std::optional<std::invoke_result_t<Parse, const std::string&>> {
    const auto found = settings_.find(name);
    if (found == settings_.end()) return std::nullopt;
    try {
      return parse(found->second.value);
    } catch (const base::UsageError& error) {
      throw base::UsageError(found->second.origin + ": " + error.what());
    }
  }

  [[nodiscard]] const std::map<std::string, Setting, std::less<>>& all() const { return settings_; }

 private:
  std::map<std::string, Setting, std::less<>> settings_;
};

/// "; did you mean --X?" if one of `words` is close to `word`, else "; " and `otherwise`.
std::string suggestion(std::string_view word, const std::vector<std::string>& words, std::string_view prefix,
                       std::string_view otherwise);

/// "--X needs --Y". For a setting from a file it names no flag, since the command may not have one.
std::string needs(const Setting& setting, std::string_view other);

}  // namespace stallmap::options
