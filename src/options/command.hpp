#pragma once

#include <memory>
#include <string>
#include <vector>

#include "options/settings.hpp"

namespace stallmap::options {

struct Option {
  std::string name;
  std::string value;  ///< how the help shows its value; empty for a flag
  std::string help;   ///< whole sentences, which end with the default if there is one
  char letter = 0;    ///< only where a mirrored tool has that short flag
  /// Whether ranks may be given different values, as in an MPMD launch.
  bool per_rank = false;
  /// Whether it may be given several times. Its values are then joined by commas.
  bool repeats = false;
};

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

/// What a user can type after a command's name.
struct Command {
  std::string name;
  std::string summary;
  /// All needed; each becomes the setting of that name. A last one that ends in "..." takes the rest, joined by
  /// NULs.
  std::vector<std::string> operands;
  std::vector<std::string> examples;
  std::vector<OptionGroup> groups;
  /// Whether it runs the words after "--". They become the setting COMMAND, each ended by a NUL.
  bool runs_a_command = false;
  /// What its operands are, and what else a new user must know. The help prints these lines as they are.
  std::vector<std::string> notes{};

  /// Null if the command has no such option.
  [[nodiscard]] const Option* find(const std::string& option) const;
  [[nodiscard]] std::vector<std::string> option_names() const;
  /// As in "stallmap report FILE [options]".
  [[nodiscard]] std::string usage() const;
};

}  // namespace stallmap::options
