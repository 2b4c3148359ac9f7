#pragma once

#include <optional>

#include "base/files.hpp"
#include "io/bench/engine.hpp"

namespace stallmap::bench {

/// A task's file, for the engines that work on a descriptor.
class OpenFile {
 public:
  void open(const Task& task);
  void close(const Task& task);
  [[nodiscard]] int get() const { return file_.value().get(); }

 private:
  std::optional<base::FileDescriptor> file_;
};

}  // namespace stallmap::bench
