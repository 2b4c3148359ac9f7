#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "watch/channel.hpp"

namespace stallmap::watch {

/// In the order of the columns "looks_...".
enum class Look { read, open, socket, elsewhere };

/// What a thread is blocked in, from the text of /proc/PID/task/TID/syscall; nothing if it runs. `process` is
/// its folder under /proc, where its descriptors are.
std::optional<Look> look_at(const std::string& call, const std::string& process);

/// Whether it is the recorder's own thread.
bool is_responder(const std::string& process, const std::string& thread);

/// A fetch that is neither on a CPU nor waiting for one may be reading, or only asleep. This looks at such
/// threads now and then, and counts what it finds in their trainer's channel. Where Yama restricts tracing,
/// only an ancestor may look.
class Looker {
 public:
  explicit Looker(std::string folder) : folder_(std::move(folder)) {}

  /// Finds new processes, and removes the files of workers that have ended.
  void scan();
  /// At up to `most` of those that are fetching, or that the sampler asks about, in turn.
  void look(int most);
  [[nodiscard]] bool has_processes() const { return !processes_.empty(); }

 private:
  struct Process {
    std::unique_ptr<Channel> channel;
    pid_t pid = 0;
    std::string trainer{};  ///< its own name, or its parent's
  };

  std::string folder_;
  std::map<std::string, Process> processes_;
  std::string last_;
};

}  // namespace stallmap::watch
