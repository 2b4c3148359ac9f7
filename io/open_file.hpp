#pragma once

#include <optional>

#include "core/files.hpp"
#include "io/engine.hpp"

namespace stallmap::io {

/// A task's file, for the engines that work on a descriptor.
class OpenFile {
 public:
  void open(const Task& task);
  void close(const Task& task);
  [[nodiscard]] int get() const { return file_.value().get(); }

 private:
  std::optional<core::FileDescriptor> file_;
};

}  // namespace stallmap::io
