#pragma once

#include <cstdio>
#include <string>

#include "base/clock.hpp"

namespace stallmap::output {

/// A bar that redraws itself on a terminal, or a line for each phase in a log.
class Progress {
 public:
  Progress(std::FILE* stream, bool terminal) : stream_(stream), terminal_(terminal) {}

  /// 0 if the command has no time budget.
  void set_total(base::Seconds total) { total_ = total; }
  /// A line that stays.
  void note(const std::string& text);
  void begin(const std::string& step, base::Seconds elapsed);
  void tick(base::Seconds elapsed);
  /// Takes the bar off the screen.
  void clear();

 private:
  void put(const std::string& text);

  std::FILE* stream_;
  bool terminal_;
  base::Seconds total_{};
  std::string step_;
  bool bar_shown_ = false;
};

}  // namespace stallmap::output
