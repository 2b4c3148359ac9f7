#pragma once

#include <optional>
#include <string>

namespace stallmap::world {

/// From now on SIGINT, SIGTERM, SIGHUP, SIGUSR1 and SIGUSR2 ask the job to stop. A closed pipe or a file size
/// limit becomes a failed write.
void catch_stop_signals();

/// The name of the stop signal that has arrived since the last call, if one has.
std::optional<std::string> take_stop_signal();
/// The same, but it stays to be taken.
std::optional<std::string> pending_stop_signal();

}  // namespace stallmap::world
