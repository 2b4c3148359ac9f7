#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace stallmap::base {

/// What one look at something asynchronous found. Nothing in the program blocks on a peer or a device: it
/// polls, so that the wait can have a deadline and can sleep.
struct Poll {
  bool done = false;
  /// Something moved: look again at once, and start the time-out afresh.
  bool advanced = false;
  /// The next sleep may last this share of the time since something last moved. A small share notices the
  /// end sooner, and costs more CPU. With 0 the waiter only yields.
  double slack = 0.5;
  /// When the next change is expected, if that is known. The waiter is awake by then.
  TimePoint due = TimePoint::max();

  /// Nothing is expected before `time`. Once that has passed, the end is near and worth watching for.
  static Poll not_before(TimePoint time) { return {.slack = now() < time ? 1e6 : 0.125, .due = time}; }

  /// Makes the waiter serve `other` too, without waiting for it.
  Poll& while_serving(const Poll& other) {
    advanced = advanced || other.advanced;
    if (!other.done) {
      slack = std::min(slack, other.slack);
      due = std::min(due, other.due);
    }
    return *this;
  }
};

}  // namespace stallmap::base
