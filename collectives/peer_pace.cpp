#include "collectives/peer_pace.hpp"

#include <algorithm>
#include <bit>

namespace stallmap::collectives {

core::Seconds Pace::duration(core::Seconds now, double weight) const {
  constexpr core::Seconds kShortest = std::chrono::milliseconds(4);
  const core::Seconds share = (end_ - now) / std::max(weight_left_, weight);
  return weight * std::clamp(share - overhead_, kShortest, kLongestRound);
}

void Pace::note_round(double weight, core::Seconds planned, core::Seconds took) {
  drop(weight);
  last_round_ = took;
  overhead_ += (std::max(took - planned, core::Seconds{}) / weight - overhead_) / 8;
}

core::Bytes copy_size_for(double bytes_per_s, core::Seconds duration, core::Bytes capacity) {
  const double fitting = bytes_per_s * duration.count() / 12;
  if (fitting >= static_cast<double>(capacity)) return capacity;
  return std::max(std::bit_floor(static_cast<core::Bytes>(fitting)), kLeastCopySize);
}

}  // namespace stallmap::collectives
