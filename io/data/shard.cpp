#include "io/data/shard.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace stallmap::data {

Shard::Position Shard::next_position() {
  if (!packing.whole_files()) {
    const std::lock_guard lock(mutex_);
    if (!parked_.empty()) {
      const Position position = parked_.front();
      parked_.pop_front();
      return position;
    }
  }
  return {order.next()};
}

void Shard::park(Position position) {
  const std::lock_guard lock(mutex_);
  parked_.push_back(position);
}

void Shard::skip(std::size_t file, const char* reason) {
  skipped->add(reason, (*files)[file]);
  // A rank sees a random part of each epoch, so it can miss a lone sample for several epochs' worth of files.
  if (const std::size_t most = std::min<std::size_t>(64 * files->size(), 10'000); ++unusable_in_a_row >= most) {
    throw base::MeasurementError(fmt::format(
        "none of the last {} files read in {} could be a sample ({} is {}); is something changing them?", most,
        folder, (*files)[file], reason));
  }
}

}  // namespace stallmap::data
