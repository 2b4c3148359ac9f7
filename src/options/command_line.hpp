#pragma once

#include <string>
#include <vector>

#include "options/command.hpp"

namespace stallmap::options {

/// Without those of a command that it runs.
std::vector<std::string> own_arguments(const Command& command, const std::vector<std::string>& arguments);

/// The options and operands that follow the command's name. Of an option given twice the last counts, so that a
/// script's user can override it. Throws a UsageError.
std::vector<Setting> parse_command_line(const Command& command, const std::vector<std::string>& arguments);

/// The entries of a config file that are for this command. One file serves all commands, so an entry outside
/// any section need only be an option of some command. Throws a UsageError.
std::vector<Setting> settings_for(const Command& command, const std::vector<Command>& commands,
                                  const std::vector<Setting>& file);

/// The words, quoted where a shell would need it.
std::string shell_line(const std::vector<std::string>& words);

}  // namespace stallmap::options
