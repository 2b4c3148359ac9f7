#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace stallmap::watch {

/// The sampler's view of the job and of the wrapper.
class JobLink {
 public:
  JobLink(pid_t job, int from_wrapper, int to_wrapper);

  /// Sleeps for up to `limit`. Returns whether a signal has come that may be followed by a kill.
  bool sleep(base::Seconds limit);
  [[nodiscard]] pid_t job() const { return job_; }
  [[nodiscard]] bool ended() const { return ended_; }
  /// As a shell gives it; -1 if the wrapper was killed and could not tell.
  [[nodiscard]] int exit_status() const { return exit_status_; }
  /// Whether such a signal has come since the job ended.
  [[nodiscard]] bool hurried() const { return hurried_; }
  [[nodiscard]] bool wrapper_lives() const { return from_wrapper_ >= 0; }

 private:
  pid_t job_;
  int from_wrapper_;
  int signalled_ = -1;
  bool ended_ = false;
  bool hurried_ = false;
  int exit_status_ = -1;
};

/// Runs the command, and ends this process as that ends. `sample` runs in a process of its own, and is waited
/// for at the end for up to `patience`.
///
/// Slurm, mpirun and a terminal may each signal this process alone or all of the job's. The job must get a
/// signal once, so one is passed on only if the sampler, which stands beside the job, did not get it too.
[[noreturn]] void run_wrapped(const std::vector<std::string>& command, const std::string& workplace,
                              const std::function<void(JobLink&)>& sample, base::Seconds patience);

/// Becomes the command.
[[noreturn]] void run_unwatched(const std::vector<std::string>& command);

}  // namespace stallmap::watch
