#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "base/files.hpp"
#include "stages/process_tree.hpp"
#include "stages/stage.hpp"

namespace stallmap::stages {

/// A process that runs the user's function; worker.py is its side. If it raises, dies or hangs, the error has
/// its traceback.
class PythonWorker : base::Immovable {
 public:
  /// Starts the process, and does not wait for it.
  PythonWorker(const std::string& module, const std::string& function, const StageOptions& options);
  ~PythonWorker();

  /// Waits until the function is imported. Throws a UsageError if that fails.
  void await_start();
  void send(std::span<const std::byte> sample);
  /// Returns the result's whole size, or nothing if the function returned None.
  std::optional<base::Bytes> receive(std::span<std::byte> tensor);
  /// Whether the function has given a result, and so has loaded what it loads at its first call.
  [[nodiscard]] bool warm() const { return warm_; }
  /// Gives it the CPUs of the calling thread.
  void adopt() const;
  /// With that of the processes that it has started.
  base::Seconds cpu_time() { return tree_.cpu_time() + childrens_cpu_; }
  base::Seconds cpu_wait() { return tree_.cpu_wait(); }

 private:
  std::optional<base::Bytes> await_reply();
  [[noreturn]] void fail(const std::string& what, const std::string& details);
  /// Ends the process and all that it has started, and returns its wait status.
  int reap();

  std::string name_;
  base::Seconds timeout_;
  base::FileDescriptor shared_;
  base::FileDescriptor output_;
  std::optional<base::FileDescriptor> socket_;
  std::optional<base::FileDescriptor> lifeline_;
  pid_t pid_ = -1;
  ProcessTree tree_{-1};
  base::Seconds childrens_cpu_{};
  bool started_ = false;
  bool warm_ = false;
  std::uint64_t calls_ = 0;
};

}  // namespace stallmap::stages
