#pragma once

#include <string>

#include "world/mpi.hpp"
#include "world/watchdog.hpp"

namespace stallmap::world {

/// Starts MPI so that its calls return errors. Throws a UsageError, with MPI not running, if the launcher
/// started several tasks that MPI does not join into one job.
Place start_mpi(Watchdog& watchdog, bool times_mpi);

/// The node's name as Slurm knows it, or else its host name up to the first dot.
std::string host_name();

}  // namespace stallmap::world
