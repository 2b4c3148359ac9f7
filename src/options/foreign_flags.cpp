#include "options/foreign_flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace stallmap::options {

OptionGroup foreign_group(const std::string& tool, std::span<const ForeignFlag> flags) {
  OptionGroup group{fmt::format("Flags of {} that are ignored or refused", tool), {}};
  for (const ForeignFlag& flag : flags) {
    std::string help = "Accepted and ignored, since it changes no figure.";
    if (flag.only_noted) {
      help = fmt::format("Accepted and ignored: {}.", flag.instead);
    } else if (*flag.instead != 0) {
      help = *flag.harmless == 0
                 ? fmt::format("Refused: {}.", flag.instead)
                 : fmt::format("Refused unless it is {}: {}.",
                               base::join(base::split(flag.harmless, ','), " or "), flag.instead);
    }
    group.options.push_back({flag.name, flag.value, help, flag.letter});
  }
  return group;
}

std::vector<std::string> refuse_foreign(const Settings& settings, std::span<const ForeignFlag> flags) {
  std::vector<std::string> notices;
  for (const ForeignFlag& flag : flags) {
    if (!settings.has(flag.name) || *flag.instead == 0) continue;
    if (flag.only_noted) {
      notices.push_back(fmt::format("--{} has no effect; {}", flag.name, flag.instead));
      continue;
    }
    const bool is_switch = *flag.value == 0;
    const std::string value = is_switch ? "" : settings.text(flag.name).value_or("");
    if (is_switch ? !settings.flag(flag.name).value_or(false)
                  : std::ranges::count(base::split(base::lower_case(flag.harmless), ','),
                                       base::lower_case(value)) > 0)
      continue;
    const std::string given = is_switch ? "" : " " + value;
    throw base::UsageError(
        flag.letter != 0
            ? fmt::format("-{}{} (--{}) cannot be honoured; {}", flag.letter, given, flag.name, flag.instead)
            : fmt::format("--{}{} cannot be honoured; {}", flag.name, given, flag.instead));
  }
  return notices;
}

}  // namespace stallmap::options
