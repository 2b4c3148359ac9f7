#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "watch/channel.hpp"
#include "watch/looker.hpp"

namespace stallmap::watch {

/// A training process or a loader's worker, as seen from outside. responder.py is the other side.
class VitalSigns {
 public:
  explicit VitalSigns(std::string path) : path_(std::move(path)), channel_(path_) {}

  [[nodiscard]] const Channel& channel() const { return channel_; }
  [[nodiscard]] pid_t pid() const { return channel_.owner(); }

  /// Has it write its stack and its open calls, and has the wrapper look at it.
  void ask();
  /// Forgets the answers.
  void leave_alone();

  [[nodiscard]] bool stopped() const;
  /// Whether it has left the questions unanswered for so long that its interpreter must be held.
  [[nodiscard]] bool frozen() const;
  [[nodiscard]] std::optional<Look> blocked_in() const;
  [[nodiscard]] std::string stack() const;
  [[nodiscard]] std::optional<std::string> dump() const;
  /// That it has read and written; by its main thread, or by all.
  [[nodiscard]] double moved_bytes(bool all_threads) const;
  /// Of its main thread, and of its children and theirs.
  [[nodiscard]] double cpu_seconds() const;

 private:
  [[nodiscard]] std::string process() const;
  [[nodiscard]] std::string main_thread() const;

  std::string path_;
  Channel channel_;
  std::optional<base::TimePoint> first_asked_;
  bool signalled_ = false;
};

/// From faulthandler's text: that thread's stack, in the form in which the responder writes it.
std::string stack_of_thread(const std::string& text, std::int64_t ident);

}  // namespace stallmap::watch
