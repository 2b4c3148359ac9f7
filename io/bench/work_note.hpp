#pragma once

#include <string>

#include "base/files.hpp"

namespace stallmap::bench {

/// Whether a lock on the file system of `device`, as in "8:1", is seen by every node that mounts it.
bool locks_reach_all_nodes(const std::string& mountinfo, const std::string& device);

/// A small file that a job keeps locked while it has data of its own on disk. The lock ends with the process,
/// so a later job can tell what a killed one left from what a running one needs. All of it can block.
class WorkNote {
 public:
  struct Found {
    bool in_use = false;
    /// Empty unless its writer is known to have ended. Another node's writer is, only where locks reach it.
    std::string abandoned{};
  };
  static Found look_at(const std::string& path);

  /// Throws a UsageError if another job holds it. Where it cannot be made, the job goes on without.
  explicit WorkNote(const std::string& path);
  [[nodiscard]] const std::string& abandoned() const { return abandoned_; }
  void write(const std::string& text) const;

 private:
  base::FileDescriptor file_;
  std::string abandoned_;
};

}  // namespace stallmap::bench
