#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "world/datagram.hpp"
#include "world/failure.hpp"
#include "world/messenger.hpp"
#include "world/mpi.hpp"
#include "world/pulse.hpp"
#include "world/watchdog.hpp"

namespace stallmap::world {

/// A thread on each rank that speaks for it over UDP, while its main thread is busy or inside a blocking call.
///
/// It sends rank 0 a beat now and then, and rank 0's answers, so that a dead or frozen rank is noticed in a
/// long phase with no messages. It also answers roll calls. If rank 0's main thread is blocked when there is
/// trouble, its lifeline takes over: it asks who is there, has the results saved, and ends every rank. That of
/// the backup root does so if rank 0 is gone.
class Lifeline : base::Immovable {
 public:
  /// Reports the error, saves what there is, and returns the exit status. The main thread stays blocked.
  using LastResort = std::function<base::ExitStatus(const JobError&)>;

  struct Setup {
    Place place;
    int backup_root = 1;
    std::string token;
    bool one_node = true;  ///< keeps it to loopback
    base::Seconds timeout{};
    LastResort last_resort;
  };

  Lifeline(Messenger& messenger, Watchdog& watchdog, Setup setup);

  [[nodiscard]] Endpoint endpoint() const { return socket_.endpoint(); }
  /// Starts to beat and to answer.
  void start(Contact root);
  void set_timeout(base::Seconds timeout) { timeout_ = timeout; }
  /// Whether some rank has been silent for the time-out. Ranks other than 0 miss only rank 0. A rank that was
  /// never heard is never missed, and one that falls silent is asked through MPI, so lost datagrams do no harm.
  /// The main thread must call it often, since it also answers those questions.
  [[nodiscard]] bool misses_a_rank();

  /// On rank 0 and the backup root, before a roll call: how to reach every rank.
  void set_contacts(std::vector<Contact> contacts);
  /// These ranks did not answer while all was well, so their silence will mean nothing.
  void set_unheard(std::set<int> ranks);

  /// The main thread's blocking calls lie between these two. After a takeover, leave() never returns.
  /// A call that is `local` waits for no other rank, so a time-out in it is this rank's fault.
  Pulse& enter(const std::string& step, std::string_view what, bool local);
  void leave();

  /// This rank is in MPI's roll call, which a blocked rank 0 would never notice.
  void raise(const Report& report);
  /// On rank 0: whether another rank has asked for a roll call.
  [[nodiscard]] bool alarmed() const { return alarmed_; }
  /// The answers that come within a second. Only rank 0 and the backup root know whom to ask.
  [[nodiscard]] std::map<int, Report> call_roll() const;
  /// Whether all ranks that this one knows answer. Rank 0 knows all, and all know rank 0.
  [[nodiscard]] bool job_is_alive();
  /// Ends every other rank with that status.
  void dismiss(base::ExitStatus status) const;

 private:
  /// A question through MPI to a rank whose beats have stopped.
  struct Question {
    base::TimePoint asked{};
    bool answered = true;
  };

  void serve(const std::stop_token& stop);
  void handle(const Datagram& datagram);
  void beat();
  void look_at_main_thread();
  [[nodiscard]] std::optional<Report> own_report() const;
  void take_over();

  Messenger* messenger_;
  Watchdog* watchdog_;
  int rank_;
  bool is_backup_root_;
  std::string token_;
  LastResort last_resort_;
  DatagramSocket socket_;
  base::Seconds beat_interval_;
  std::atomic<base::Seconds> timeout_;
  Pulse pulse_;
  std::atomic<bool> alarmed_ = false;

  // The main thread's own.
  std::map<int, Question> questions_;
  base::TimePoint next_questions_;

  std::mutex mutex_;               ///< for the following; a takeover never releases it
  std::vector<Contact> contacts_;  ///< by rank; only the main thread changes them
  std::set<int> unheard_;
  std::map<int, base::TimePoint>
      quiet_;  ///< the last beats of ranks that have been silent for half the time-out
  bool blocked_ = false;
  bool local_ = false;
  std::string step_;
  std::string what_;
  std::optional<Report> raised_;

  // The lifeline thread's own.
  Contact root_;  ///< narrowed to the address that answers
  std::unordered_map<int, base::TimePoint> heard_;
  base::TimePoint last_beat_;
  base::TimePoint last_review_;
  std::uint64_t last_count_ = 0;
  base::TimePoint last_change_ = base::now();
  std::optional<base::TimePoint> trouble_since_;
  std::jthread thread_;
};

}  // namespace stallmap::world
