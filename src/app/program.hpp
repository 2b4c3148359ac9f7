#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "session/feature.hpp"

namespace stallmap::app {

/// The one table of features.
session::Features features();

/// The whole program. `words` is the command line, with the program's own name first.
base::ExitStatus run_program(const std::vector<std::string>& words);

std::string program_help();
std::string command_help(const options::Command& command);
/// The help of all commands as a man page.
std::string manual_page();
/// Every command's options, tables and kinds of finding, as lines of cells with tabs between them.
/// docs/reference/generate.py makes the reference pages from it.
std::string reference_lines();

/// A measuring command from the start of MPI to its end. `words` is the whole command line.
base::ExitStatus measure(const session::Feature& feature, const std::vector<std::string>& words);

}  // namespace stallmap::app
