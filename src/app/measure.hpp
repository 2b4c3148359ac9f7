#pragma once

#include <string>
#include <vector>

#include "app/command.hpp"

namespace stallmap::app {

/// The options that measure() reads. `time_help` describes the command's own default for --time.
OptionGroup common_options(const std::string& time_help);

/// A measuring command from the start of MPI to its end. `words` is the whole command line.
core::ExitStatus measure(const Command& command, const std::vector<std::string>& words);

}  // namespace stallmap::app
