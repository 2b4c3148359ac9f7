#pragma once

#include <functional>

#include "base/error.hpp"

namespace stallmap::world {

/// Under srun, has Slurm end the whole step with that status, unless it is ok. Slurm would wait for a frozen
/// rank until the time limit, and then give the status of its kill.
void end_step(base::ExitStatus status);

/// end_step(), and then ends this process without MPI, from any thread.
[[noreturn]] void abandon_step(base::ExitStatus status, const std::function<void()>& last_act);

/// Asks the launcher, through the PMIx that MPI has started, to end all ranks. It can block.
void abort_through_pmix(int status);

/// Collective. A barrier through the launcher, if MPI has started PMIx. It blocks.
void meet_through_pmix();

}  // namespace stallmap::world
