#pragma once

#include <optional>
#include <string>

namespace stallmap::watch {

/// A new folder on this node with the recorder in it, and room for what that writes. It is made in `parent`, or
/// else in the first of /dev/shm, $TMPDIR and /tmp that takes it. Throws a UsageError if none does.
std::string make_workplace(const std::optional<std::string>& parent);
void remove_workplace(const std::string& folder);

/// A line on standard error, where the job's output is not in the way.
void say(const std::string& text);

}  // namespace stallmap::watch
