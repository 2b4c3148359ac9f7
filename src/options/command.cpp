#include "options/command.hpp"

namespace stallmap::options {

const Option* Command::find(const std::string& option) const {
  for (const OptionGroup& group : groups) {
    for (const Option& candidate : group.options) {
      if (candidate.name == option) return &candidate;
    }
  }
  return nullptr;
}

std::vector<std::string> Command::option_names() const {
  std::vector<std::string> names;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) names.push_back(option.name);
  }
  return names;
}

std::string Command::usage() const {
  std::string text = "stallmap " + name;
  for (const std::string& operand : operands) text += " " + operand;
  return text + (runs_a_command ? " [options] -- COMMAND..." : " [options]");
}

}  // namespace stallmap::options
