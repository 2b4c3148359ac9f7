#include "session/local_progress.hpp"

#include <utility>

#include "world/launcher.hpp"

namespace stallmap::session {

LocalProgress::LocalProgress(std::string step)
    : progress_(stderr, world::stderr_reaches_terminal() && world::Launch::detect().task == 0),
      step_(std::move(step)) {}

void LocalProgress::advance(double done) {
  if (elapsed() > std::chrono::milliseconds(500)) progress_.advance(done, elapsed(), step_);
}

}  // namespace stallmap::session
