#pragma once

#include <string>

#include "base/immovable.hpp"
#include "output/progress.hpp"

namespace stallmap::session {

/// The bar for one step of a command that has no session. It shows only on a terminal, and only once the step
/// has proved slow, so that a quick command prints nothing but its answer.
class LocalProgress : base::Immovable {
 public:
  explicit LocalProgress(std::string step);
  ~LocalProgress() { progress_.clear(); }

  /// `done` is the part of the step, or NaN if that is not known.
  void advance(double done);
  [[nodiscard]] base::Seconds elapsed() const { return base::now() - began_; }

 private:
  output::Progress progress_;
  std::string step_;
  base::TimePoint began_ = base::now();
};

}  // namespace stallmap::session
