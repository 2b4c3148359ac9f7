#pragma once

#include <string>
#include <vector>

#include "core/error.hpp"

namespace stallmap::app {

/// The whole program. `words` is the command line, with the program's own name first.
core::ExitStatus run_program(const std::vector<std::string>& words);

}  // namespace stallmap::app
