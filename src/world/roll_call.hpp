#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "world/failure.hpp"
#include "world/messenger.hpp"
#include "world/watchdog.hpp"

namespace stallmap::world {

/// How long a live rank may take to answer. It is polling, so this is slack for a busy node.
inline constexpr base::Seconds kAnswerTime = std::chrono::seconds(3);

/// How the job ends, in good order or not.
///
/// A rank in trouble reports to rank 0, which raises an alarm; every rank sees that in its next wait, and
/// reports too. Rank 0 sends back one verdict. These messages go straight to and from rank 0, since a rank in
/// the middle of a tree could be the one that is missing.
class RollCall {
 public:
  RollCall(Messenger& messenger, Watchdog& watchdog, int rank, int size);

  /// Rank 0 needs every rank's host, the others only rank 0's.
  void set_hosts(std::vector<std::string> hosts) { hosts_ = std::move(hosts); }

  /// The rank that speaks for a lost rank 0. It should be on another node, since nodes are lost whole.
  void set_backup_root(int rank) { backup_root_ = rank; }
  [[nodiscard]] int backup_root() const { return backup_root_; }

  /// Another way to hear from ranks that are inside a blocking call, and so are there but cannot answer.
  void set_second_channel(std::function<std::map<int, Report>()> ask) { second_channel_ = std::move(ask); }

  /// Whether another rank has called for a roll call.
  bool alarm_raised();
  /// Collective, but returns without the ranks that are absent.
  JobError hold(const Report& own, const std::string& step, base::Seconds timeout);
  /// Collective in the same way. Waits until rank 0 calls it, and returns rank 0's status.
  base::ExitStatus share_exit_status(base::ExitStatus status, base::Seconds timeout);

  [[nodiscard]] bool everyone_present() const { return everyone_present_; }
  /// Whether this rank prints the verdict: rank 0, or the backup root if rank 0 is silent.
  [[nodiscard]] bool speaks() const { return rank_ == (root_silent_ ? backup_root_ : 0); }

 private:
  JobError lead(const Report& own, const std::string& step, base::Seconds timeout);
  JobError answer(const Report& own, const std::string& step, base::Seconds timeout);
  void collect_reports();
  bool heard_exit_status();
  void tell_everyone(int tag, const std::string& body);
  bool poll_for(base::Seconds limit, const std::function<bool()>& done);

  Messenger* messenger_;
  Watchdog* watchdog_;
  int rank_;
  int size_;
  int backup_root_ = 1;
  std::vector<std::string> hosts_;
  std::map<int, Report> reports_;
  std::function<std::map<int, Report>()> second_channel_;
  std::optional<base::ExitStatus> exit_status_;
  bool verdict_sent_ = false;  ///< by rank 0; the others learn it from the exit status
  bool everyone_present_ = true;
  bool root_silent_ = false;
};

}  // namespace stallmap::world
