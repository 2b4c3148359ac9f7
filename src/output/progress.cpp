#include "output/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace stallmap::output {
namespace {

constexpr const char* kEraseLine = "\r\033[K";

constexpr std::size_t kBarWidth = 20;
constexpr base::Seconds kRedraw = std::chrono::milliseconds(250);

std::string bar_text(double done, base::Seconds elapsed) {
  std::string bar(kBarWidth, '.');
  if (!std::isnan(done)) {
    std::fill_n(bar.begin(), static_cast<std::size_t>(kBarWidth * std::clamp(done, 0.0, 1.0)), '#');
    return bar;
  }
  constexpr std::string_view kMark = "<=>";
  constexpr std::size_t kWay = kBarWidth - kMark.size();
  const std::size_t moves = static_cast<std::size_t>(std::max(elapsed / kRedraw, 0.0)) % (2 * kWay);
  return bar.replace(std::min(moves, 2 * kWay - moves), kMark.size(), kMark);
}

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
  done_ = NAN;
  terminal_ ? tick(elapsed) : note(fmt::format("[{}] {}", clock_text(elapsed, total_), step));
}

void Progress::advance(double done, base::Seconds elapsed, const std::string& what) {
  done_ = done;
  if (!what.empty()) step_ = what;
  if (!bar_shown_ || elapsed - drawn_at_ >= kRedraw) tick(elapsed);
}

void Progress::tick(base::Seconds elapsed) {
  constexpr std::size_t kColumns = 79;  // a line that wraps cannot be erased
  if (!terminal_ || step_.empty()) return;
  const std::string line =
      fmt::format("[{}] {}  {}", bar_text(total_.count() > 0 ? elapsed / total_ : done_, elapsed),
                  clock_text(elapsed, total_), base::printable(step_));
  // A launcher passes standard output on by another way, so a row of a table can overtake the erasure. With the
  // cursor at the start of the line, that row covers the bar.
  put(kEraseLine + line.substr(0, kColumns) + "\r");
  bar_shown_ = true;
  drawn_at_ = elapsed;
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
