#pragma once

#include "core/units.hpp"

namespace stallmap::collectives {

/// Divides the time that is left among the rounds that are left, allowing for what rounds have cost beyond
/// their copies. Times count from the start of the command. Given the same times, every rank decides alike.
class Pace {
 public:
  /// `weight` is the sum of all rounds' weights.
  Pace(core::Seconds end, double weight) : end_(end), weight_left_(weight) {}

  /// How long a round of this weight should copy.
  [[nodiscard]] core::Seconds duration(core::Seconds now, double weight) const;
  /// Whether another round may begin. The plan runs to the very end, so asking for room to spare would drop its
  /// last rounds.
  [[nodiscard]] bool has_room(core::Seconds now) const { return now < end_ + 3 * last_round_; }

  void note_round(double weight, core::Seconds planned, core::Seconds took);
  void drop(double weight) { weight_left_ -= weight; }

 private:
  core::Seconds end_;
  double weight_left_;
  core::Seconds overhead_ = std::chrono::milliseconds(5);
  core::Seconds last_round_{};
};

/// The largest power of two, up to `capacity`, of which a round has time for a dozen copies.
core::Bytes copy_size_for(double bytes_per_s, core::Seconds duration, core::Bytes capacity);

inline constexpr core::Bytes kLeastCopySize = 64 * core::kKiB;
/// Longer rounds tell no more.
inline constexpr core::Seconds kLongestRound = std::chrono::milliseconds(60);

}  // namespace stallmap::collectives
