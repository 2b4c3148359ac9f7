#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/immovable.hpp"
#include "world/datagram.hpp"
#include "world/messenger.hpp"

namespace stallmap::world {

/// Notices a dead or frozen rank during a long phase in which the ranks exchange nothing.
///
/// A thread on each rank sends rank 0 a datagram now and then, and rank 0's answers. A rank that was
/// never heard is never missed, and one that falls silent is asked through MPI, so lost datagrams do no harm.
class Heartbeat : base::Immovable {
 public:
  Heartbeat(Messenger& messenger, int rank, int ranks, std::string token, bool one_node, base::Seconds timeout);

  [[nodiscard]] Endpoint endpoint() const { return socket_.endpoint(); }
  void start(Contact root);
  void set_timeout(base::Seconds timeout) { timeout_ = timeout; }
  /// Whether some rank has been silent for the time-out. Other ranks miss only rank 0. The main thread must
  /// call it often, since it also answers the others' questions.
  [[nodiscard]] bool misses_a_rank();

 private:
  struct Question {
    base::TimePoint asked;
    bool answered = false;
  };

  void serve(const std::stop_token& stop, Contact root);

  Messenger* messenger_;
  int rank_;
  base::Seconds interval_;
  DatagramSocket socket_;
  std::atomic<base::Seconds> timeout_;
  std::map<int, Question> questions_;
  base::TimePoint next_look_;

  std::mutex mutex_;
  /// When each rank was last heard that has been silent for half of the time-out.
  std::map<int, base::TimePoint> quiet_;
  std::jthread thread_;
};

}  // namespace stallmap::world
