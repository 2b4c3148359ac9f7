#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "record/record.hpp"

// A thread that hangs inside a driver cannot be killed, and keeps its process from ending. So all that can hang
// is done in child processes, which hold none of the caller's files open and can be left behind.
namespace stallmap::check {

using Task = std::function<record::RunRecord()>;

struct Outcome {
  std::optional<record::RunRecord> record{};
  bool hung = false;  ///< if there is none: the time ran out, and it did not crash
};

/// Runs them all at once. The caller must have no threads. Throws an Error if a signal asks it to stop.
/// A terminal gets a bar with the name `step`, which fills in the `expected` time if that is above 0.
std::vector<Outcome> run_in_children(const std::vector<Task>& tasks, base::Seconds limit, const char* step,
                                     base::Seconds expected = {});

}  // namespace stallmap::check
