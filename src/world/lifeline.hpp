#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "world/datagram.hpp"
#include "world/failure.hpp"
#include "world/pulse.hpp"
#include "world/watchdog.hpp"

namespace stallmap::world {

/// The roll call for ranks whose main threads are inside a blocking library call, and so cannot use MPI.
///
/// A thread on each rank answers for it over UDP. If rank 0's main thread is blocked when there is trouble, its
/// lifeline takes over: it asks who is there, has the results saved, and ends every rank. The backup root's
/// does so if rank 0 is gone.
class Lifeline : base::Immovable {
 public:
  /// Reports the error, saves what there is, and returns the exit status. The main thread stays blocked.
  using LastResort = std::function<base::ExitStatus(const JobError&)>;

  /// `one_node` keeps it to loopback.
  Lifeline(Watchdog& watchdog, int rank, int backup_root, std::string token, bool one_node,
           LastResort last_resort);

  /// How to reach this rank.
  [[nodiscard]] std::string packed_contact(const std::string& host) const;
  /// Starts to answer. On rank 0 and its backup root `packed_contacts` has every rank's, and elsewhere rank
  /// 0's.
  void start(const std::vector<std::string>& packed_contacts, const std::string& host);
  /// These ranks did not answer while all was well, so their silence will mean nothing.
  void set_unheard(std::set<int> ranks);

  /// The main thread's blocking calls lie between these two. After a takeover, leave() never returns.
  /// A call that is `local` waits for no other rank, so a time-out in it is this rank's fault.
  Pulse& enter(const std::string& step, std::string_view what, base::Seconds timeout, bool local);
  void leave();

  /// This rank is in MPI's roll call, which a blocked rank 0 would never notice.
  void raise(const Report& report);
  /// On rank 0: whether another rank has asked for a roll call.
  [[nodiscard]] bool alarmed() const { return alarmed_; }
  /// The answers that come within a second. Only rank 0 and its backup root know whom to ask.
  [[nodiscard]] std::map<int, Report> call_roll() const;
  /// Whether all ranks that this one knows answer. Rank 0 knows all, and all know rank 0.
  [[nodiscard]] bool job_is_alive();
  /// Ends every other rank with that status.
  void dismiss(base::ExitStatus status) const;

 private:
  void serve(const std::stop_token& stop);
  void handle(const Datagram& datagram);
  void look_at_main_thread();
  [[nodiscard]] std::optional<Report> own_report() const;
  void take_over(base::Seconds timeout);

  Watchdog* watchdog_;
  int rank_;
  bool backup_root_;
  std::string token_;
  LastResort last_resort_;
  DatagramSocket socket_;
  std::vector<Contact> contacts_;
  Pulse pulse_;
  std::atomic<bool> alarmed_ = false;

  std::mutex mutex_;  ///< for the following; a takeover never releases it
  std::set<int> unheard_;
  bool blocked_ = false;
  bool local_ = false;
  std::string step_;
  std::string what_;
  base::Seconds timeout_{};
  std::optional<Report> raised_;

  // The lifeline thread's own.
  std::uint64_t last_count_ = 0;
  base::TimePoint last_change_ = base::now();
  std::optional<base::TimePoint> trouble_since_;
  std::jthread thread_;
};

}  // namespace stallmap::world
