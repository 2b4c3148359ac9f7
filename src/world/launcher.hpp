#pragma once

#include <functional>
#include <optional>
#include <string>

namespace stallmap::world {

/// What the environment tells of how this process was started. It needs no MPI.
struct Launch {
  std::string launcher;  ///< "srun", "mpirun", or empty for a process started by hand
  int task = 0;
  int tasks = 1;
  /// Whether the launcher offers MPI a way to find the other tasks.
  bool connects_tasks = false;

  int local_task = 0;  ///< its place on its node

  using Lookup = std::function<std::optional<std::string>(const char* name)>;
  static Launch detect(const Lookup& variable);
  static Launch detect();

  /// The message for a launch of several tasks that MPI takes for separate jobs.
  [[nodiscard]] std::string unconnected_message() const;
};

/// Whether a person is watching standard error. mpirun puts a pipe between a rank and the terminal, so this
/// looks through it.
bool stderr_reaches_terminal();

}  // namespace stallmap::world
