#pragma once

#include "io/bench/engine.hpp"
#include "session/session.hpp"

namespace stallmap::bench {

struct PhaseResult {
  PhaseRow row;
  Tally tally;
};

/// Collective. Opens, transfers and closes, from a common start. `transfers` of the extent are gone through.
///
/// Only durations leave a rank, so the nodes' clocks need not agree. The calls run on other threads, so that a
/// stuck mount ends in a time-out that names this rank and the file.
PhaseResult run_phase(session::Session& session, const Task& task, std::uint64_t transfers);

}  // namespace stallmap::bench
