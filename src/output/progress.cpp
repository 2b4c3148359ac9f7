#include "output/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace stallmap::output {
namespace {

constexpr const char* kEraseLine = "\r\033[K";

std::string clock_text(base::Seconds elapsed, base::Seconds total) {
  return total.count() > 0 ? fmt::format("{:3.0f}/{:.0f} s", elapsed.count(), total.count())
                           : fmt::format("{:3.0f} s", elapsed.count());
}

}  // namespace

void Progress::note(const std::string& text) {
  clear();
  put("stallmap: " + base::printable(text) + "\n");
}

void Progress::begin(const std::string& step, base::Seconds elapsed) {
  step_ = step;
  terminal_ ? tick(elapsed) : note(fmt::format("[{}] {}", clock_text(elapsed, total_), step));
}

void Progress::tick(base::Seconds elapsed) {
  constexpr double kWidth = 20;
  constexpr std::size_t kColumns = 79;  // a line that wraps cannot be erased
  if (!terminal_ || step_.empty()) return;
  std::string line = clock_text(elapsed, total_) + "  " + step_;
  if (total_.count() > 0) {
    const auto filled = static_cast<std::size_t>(kWidth * std::min(elapsed / total_, 1.0));
    line = fmt::format("[{:.<20}] {}", std::string(filled, '#'), line);
  }
  put(kEraseLine + line.substr(0, kColumns));
  bar_shown_ = true;
}

void Progress::clear() {
  if (std::exchange(bar_shown_, false)) put(kEraseLine);
}

void Progress::put(const std::string& text) {
  // A closed log is no reason to stop measuring.
  static_cast<void>(std::fputs(text.c_str(), stream_));
  static_cast<void>(std::fflush(stream_));
}

}  // namespace stallmap::output
