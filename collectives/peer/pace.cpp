#include "collectives/peer/pace.hpp"

#include <algorithm>
#include <bit>

namespace stallmap::peer {

base::Seconds Pace::duration(base::Seconds now, double weight) const {
  constexpr base::Seconds kShortest = std::chrono::milliseconds(4);
  const base::Seconds share = (end_ - now) / std::max(weight_left_, weight);
  return weight * std::clamp(share - overhead_, kShortest, kLongestRound);
}

void Pace::note_round(double weight, base::Seconds planned, base::Seconds took) {
  drop(weight);
  last_round_ = took;
  overhead_ += (std::max(took - planned, base::Seconds{}) / weight - overhead_) / 8;
}

base::Bytes copy_size_for(double bytes_per_s, base::Seconds duration, base::Bytes capacity) {
  const double fitting = bytes_per_s * duration.count() / 12;
  if (fitting >= static_cast<double>(capacity)) return capacity;
  return std::max(std::bit_floor(static_cast<base::Bytes>(fitting)), kLeastCopySize);
}

}  // namespace stallmap::peer
