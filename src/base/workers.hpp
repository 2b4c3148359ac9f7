#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "base/immovable.hpp"

namespace stallmap::base {

/// Threads that the main thread polls, and can walk away from.
///
/// A thread in a read on a dead mount never returns, so the destructor waits only briefly and then abandons
/// it. The body must therefore own all that it touches, through shared pointers.
class Workers : Immovable {
 public:
  /// True once the workers are to stop.
  struct StopFlag {
    std::stop_token token;
    operator bool() const { return token.stop_requested(); }  // NOLINT(google-explicit-constructor)
  };
  using Body = std::function<void(int index, const StopFlag& stop)>;

  Workers(int count, const Body& body);
  ~Workers();

  void request_stop();
  /// Whether every body has returned. Rethrows the first exception that one of them threw.
  [[nodiscard]] bool finished() const;

  /// Sleeps until every body has returned, but for no longer than `limit`.
  void await(Seconds limit) const;

 private:
  struct State;
  void release();

  std::shared_ptr<State> state_;
  std::vector<std::thread> threads_;
};

/// A worker's wait on a condition. Returns false once `stop` is set. It does not poll, since idle threads that
/// woke would use up a small CPU quota.
template <class Condition>
bool wait_unless_stopped(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock,
                         const Workers::StopFlag& stop, Condition condition) {
  changed.wait(lock, stop.token, condition);
  return !stop;
}

}  // namespace stallmap::base
