#include "io/data/rank_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace stallmap::data {

RankFiles::Position RankFiles::next_position() {
  if (!arrangement.whole_files()) {
    const std::lock_guard lock(mutex_);
    if (!parked_.empty()) {
      const Position position = parked_.front();
      parked_.pop_front();
      return position;
    }
  }
  return {.file = order.next(), .seed = ++next_seed_};
}

void RankFiles::park(Position position) {
  const std::lock_guard lock(mutex_);
  parked_.push_back(position);
}

void RankFiles::skip(std::string_view file, const char* reason) {
  skipped->add(reason, file);
  // A rank sees a random part of each epoch, so it can miss a lone sample for several epochs' worth of files.
  if (const std::size_t most = std::min<std::size_t>(64 * list->size(), 10'000); ++unusable_in_a_row >= most) {
    throw base::MeasurementError(fmt::format(
        "none of the last {} files read in {} could be a sample ({} is {}); is something changing them?", most,
        source->location(), file, reason));
  }
}

}  // namespace stallmap::data
