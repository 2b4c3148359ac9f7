#include "world/watchdog.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/units.hpp"
#include "world/job_step.hpp"

namespace stallmap::world {

Watchdog::Watchdog(std::string who, base::Seconds limit) : who_(std::move(who)), limit_(limit) {
  beat();
  thread_ = std::thread([this] { watch(); });
}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    dismissed_ = true;
  }
  wake_.notify_all();
  thread_.join();
}

void Watchdog::set_limit(base::Seconds limit) {
  beat();
  const std::lock_guard lock(mutex_);
  limit_ = limit;
}

void Watchdog::set_step(std::string step) {
  beat();
  const std::lock_guard lock(mutex_);
  step_ = std::move(step);
}

void Watchdog::settle(base::ExitStatus status) {
  const std::lock_guard lock(mutex_);
  settled_ = status;
}

void Watchdog::watch() {
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, std::chrono::milliseconds(200), [this] { return dismissed_; })) {
    if (silence() < limit_) continue;
    if (!settled_) {
      // The main thread may hold stdio's lock.
      const std::string message =
          fmt::format("stallmap: {}: stuck for {} while {}; giving up. If it is only slow, raise --timeout\n",
                      who_, base::format_duration(silence()), step_);
      [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, message.data(), message.size());
    }
    const base::ExitStatus status = settled_.value_or(base::ExitStatus::failed);
    if (!spares_) end_step(status);
    ::_exit(static_cast<int>(status));
  }
}

}  // namespace stallmap::world
