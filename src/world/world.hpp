#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/immovable.hpp"
#include "base/poll.hpp"
#include "record/table.hpp"
#include "world/failure.hpp"
#include "world/pulse.hpp"

namespace stallmap::world {

struct Reachability;

/// Whose fault it is if a wait never ends.
enum class WaitOn { this_rank, peers };

/// The job: MPI's lifetime, agreement between the ranks, and waits with deadlines. Only the main thread may
/// use it, and apart from leave() only inside agree(). Functions marked collective must be called by every
/// rank in the same order.
class World : base::Immovable {
 public:
  /// Starts MPI, if uses_mpi(). Throws a UsageError if the launcher started several tasks and MPI does not join
  /// them. `times_mpi` is for a job whose results are the times of MPI's own calls.
  explicit World(base::Seconds timeout, bool times_mpi = false);
  /// This process as a job of one rank, with no MPI. It needs no leave().
  struct Alone {};
  World(base::Seconds timeout, Alone);
  ~World();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] bool is_root() const { return rank() == 0; }
  [[nodiscard]] const std::string& host() const;
  [[nodiscard]] base::Seconds timeout() const;
  void set_timeout(base::Seconds timeout);
  /// Called a few times a second while this rank waits.
  void on_tick(std::function<void()> tick);

  /// Before the first agree(), which then looks for dead paths and routes all agreement round them.
  void avoid_dead_paths();
  [[nodiscard]] const Reachability& paths() const;

  /// Collective. Runs `work` and waits for all ranks to finish theirs. If it throws on any rank, or a rank
  /// hangs or is signalled, every rank throws the same JobError. `work` may make collective calls and may
  /// nest. `step` completes the phrase "while ...". After a JobError only leave() may be called.
  void agree(const std::string& step, const std::function<void()>& work);

  /// Collective. agree() for NCCL's start, whose waits have a limit of their own.
  void start_nccl(const std::function<void()>& work);
  void set_nccl_timeout(base::Seconds timeout);
  /// The time spent in start_nccl().
  [[nodiscard]] base::Seconds nccl_start_time() const;

  /// Polls and sleeps until done. Throws when nothing has advanced for the time-out, or another rank needs
  /// this one for a roll call. `what` completes the phrase "waiting for ...".
  void wait(std::string_view what, WaitOn on, const std::function<base::Poll()>& poll);
  /// The same for work that only GPUs of this node can hold up, and so a time-out blames them. They are given
  /// as in base::GpuBlame.
  void wait_for_gpu(const std::function<base::Poll()>& poll, std::string_view what = "the GPU",
                    const std::string& pci_addresses = "");
  /// For long local work: tells the watchdog that the rank is alive, and throws as wait() does.
  void keep_alive();

  /// What to do if the job must end while this rank is inside blocking(): report, save, and return the exit
  /// status. It runs on another thread.
  void on_last_resort(std::function<base::ExitStatus(const JobError&)> conclude);
  /// Collective. Prepares for blocking(): rank 0 and its backup learn how to reach every rank without MPI.
  void open_lifeline();
  /// Runs library calls that cannot be polled. `work` beats the pulse as it advances. If that stops for the
  /// time-out, another thread names the absent ranks and ends the process.
  void blocking(std::string_view what, const std::function<void(Pulse&)>& work, WaitOn on = WaitOn::peers);
  /// Collective, after open_lifeline(). A barrier that all leave within microseconds, where barrier() sleeps.
  void start_together();

  /// Collective.
  void barrier();
  /// Collective. Returns rank 0's value.
  std::string broadcast(std::string value);
  /// Collective. Rank 0 alone runs `work`, and every rank gets its value. A UsageError in it is the whole
  /// job's: every rank throws it, so that it is not put down to rank 0's host.
  std::string on_root(const std::function<std::string()>& work);
  /// Collective. Rank 0 gets every rank's value, in rank order; the others get none.
  std::vector<std::string> gather(std::string_view value);
  /// Collective. Rank 0 gets every rank's rows, in rank order; the others get their own.
  record::Table gather(record::Table table);
  /// Collective. Every rank's value, in rank order.
  std::vector<std::string> all_gather(std::string_view value);
  /// `partner` must call it too, and no other rank may be swapping with either. Returns the partner's value.
  std::string swap(int partner, std::string value);
  /// Collective. Each returns the same on every rank.
  double max(double value);
  double min(double value) { return -max(-value); }
  double sum(double value);
  double low_median(double value);  ///< without the NaNs
  /// Collective. max(), after work that may rightly take one rank much longer than --timeout, and that has a
  /// deadline of its own. It waits for as long as every rank's lifeline answers.
  double patient_max(double value);

  /// Collective. A bitwise OR that travels during later waits, so that a timed loop can agree at no cost.
  void cast_vote(unsigned bits);
  unsigned count_votes();

  /// Keeps memory alive until MPI has ended, for transfers that were given up and cannot be cancelled.
  void abandon(std::shared_ptr<void> memory);

  /// Whether this rank is the one to print a JobError.
  [[nodiscard]] bool speaks() const;
  /// Collective. Waits for rank 0, ends MPI and returns rank 0's status. If ranks are missing, MPI cannot be
  /// ended, and this exits the process with that status.
  base::ExitStatus leave(base::ExitStatus status);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stallmap::world
