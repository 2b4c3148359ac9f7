#pragma once

#include "base/units.hpp"

namespace stallmap::peer {

/// Divides the time that is left among the rounds that are left, allowing for what rounds have cost beyond
/// their copies. Times count from the start of the command. Given the same times, every rank decides alike.
class Pace {
 public:
  /// `weight` is the sum of all rounds' weights.
  Pace(base::Seconds end, double weight) : end_(end), weight_left_(weight) {}

  /// How long a round of this weight should copy.
  [[nodiscard]] base::Seconds duration(base::Seconds now, double weight) const;
  /// Whether another round may begin. The plan runs to the very end, so asking for room to spare would drop its
  /// last rounds.
  [[nodiscard]] bool has_room(base::Seconds now) const { return now < end_ + 3 * last_round_; }

  void note_round(double weight, base::Seconds planned, base::Seconds took);
  void drop(double weight) { weight_left_ -= weight; }

 private:
  base::Seconds end_;
  double weight_left_;
  base::Seconds overhead_ = std::chrono::milliseconds(5);
  base::Seconds last_round_{};
};

/// The largest power of two, up to `capacity`, of which a round has time for a dozen copies.
base::Bytes copy_size_for(double bytes_per_s, base::Seconds duration, base::Bytes capacity);

inline constexpr base::Bytes kLeastCopySize = 64 * base::kKiB;
/// Longer rounds tell no more.
inline constexpr base::Seconds kLongestRound = std::chrono::milliseconds(60);

}  // namespace stallmap::peer
