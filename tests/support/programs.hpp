#pragma once

#include <string>

namespace stallmap::test {

struct Outcome {
  int status = 0;
  std::string output;  ///< standard output and error together
};

/// Runs a shell command, for a minute at most.
Outcome run_command(const std::string& command);

/// The program built from tests/<module>/programs/<name>.cpp, quoted for the shell.
std::string program(const std::string& module, const std::string& name);

/// The command, under the MPI launcher.
std::string on_ranks(int ranks, const std::string& command);

}  // namespace stallmap::test
