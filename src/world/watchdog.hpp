#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"

namespace stallmap::world {

/// The last resort against a call that cannot be polled. If the main thread gives no sign of life for the
/// limit, the watchdog names the step and ends the process.
class Watchdog : base::Immovable {
 public:
  Watchdog(std::string who, base::Seconds limit);
  ~Watchdog();

  void beat() { last_beat_ = base::now().time_since_epoch().count(); }
  [[nodiscard]] base::Seconds silence() const {
    return base::now().time_since_epoch() - base::Seconds(last_beat_);
  }
  void set_limit(base::Seconds limit);
  void set_step(std::string step);
  /// The job's outcome is settled, so a hang from now on ends the process with this status and no message.
  void settle(base::ExitStatus status);
  /// While rank 0 may have results to save, the watchdog ends this process alone, and not the job's step.
  void spare_the_others(bool spare) { spares_ = spare; }

 private:
  void watch();

  std::string who_;
  std::atomic<double> last_beat_ = 0;
  std::atomic<bool> spares_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  base::Seconds limit_;
  std::string step_ = "starting";
  std::optional<base::ExitStatus> settled_;
  bool dismissed_ = false;
  std::thread thread_;
};

}  // namespace stallmap::world
