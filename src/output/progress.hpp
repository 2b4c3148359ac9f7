#pragma once

#include <cmath>
#include <cstdio>
#include <string>

#include "base/clock.hpp"

namespace stallmap::output {

/// A bar that redraws itself on a terminal, or a line for each phase in a log.
///
/// The bar shows the part of the time budget that is spent, or else the part of the step that is done. Where
/// neither is known, a mark goes to and fro.
class Progress {
 public:
  Progress(std::FILE* stream, bool terminal) : stream_(stream), terminal_(terminal) {}

  [[nodiscard]] bool on_terminal() const { return terminal_; }
  /// 0 if the command has no time budget.
  void set_total(base::Seconds total) { total_ = total; }
  /// A line that stays.
  void note(const std::string& text);
  void begin(const std::string& step, base::Seconds elapsed);
  /// `done` is the part of the step, or NaN. `what` replaces the step's name, unless it is empty. It is cheap
  /// enough for a timed loop: it draws a few times a second at most, and adds nothing to a log.
  void advance(double done, base::Seconds elapsed, const std::string& what = "");
  void tick(base::Seconds elapsed);
  /// Takes the bar off the screen.
  void clear();

 private:
  void put(const std::string& text);

  std::FILE* stream_;
  bool terminal_;
  base::Seconds total_{};
  std::string step_;
  double done_ = NAN;
  base::Seconds drawn_at_{};
  bool bar_shown_ = false;
};

}  // namespace stallmap::output
