#include <cstdio>
#include <thread>

#include "base/files.hpp"
#include "world/job_step.hpp"
#include "world/launcher.hpp"
#include "world/state.hpp"

namespace stallmap::world {
namespace {

constexpr base::Seconds kLongestEnd = std::chrono::minutes(2);
constexpr base::Seconds kLastCall(0.25);

}  // namespace

base::ExitStatus World::leave(base::ExitStatus status) {
  state_->watchdog.settle(status);
  status = state_->roll_call.share_exit_status(status, timeout());
  state_->watchdog.settle(status);
  static_cast<void>(std::fflush(nullptr));
  if (!state_->roll_call.everyone_present()) {
    abandon_step(status, [&] {
      if (state_->lifeline && is_root()) state_->lifeline->dismiss(status);
    });
  }
  // Launchers take an exit before the end of MPI for a failure, so a job that succeeded waits for it. Slurm's
  // PMI-2 does not, and MPICH over UCX can hang there.
  // A small job under MPICH's own launcher therefore waits less, too.
  const bool by_pmix = base::environment_variable("PMIX_RANK").has_value();
  const bool must_end = Launch::detect().launcher != "srun" || by_pmix;
  const base::Seconds longest = by_pmix || size() > 64 ? std::max(timeout(), kLongestEnd) : kLongestEnd / 4;
  state_->watchdog.set_limit(status == base::ExitStatus::ok && must_end ? longest : 2 * kAnswerTime);
  state_->watchdog.spare_the_others(false);
  if (!state_->has_mpi) return status;
  // MPICH over UCX stops answering once its own connections are closed. A rank that answered those requests
  // from its last MPI call would wait for ever for the answers to its own, so all get time to finish that call.
  if (size() > 1 && mpi().version().starts_with("MPICH")) std::this_thread::sleep_for(kLastCall);
  mpi().finalize();
  return status;
}

}  // namespace stallmap::world
