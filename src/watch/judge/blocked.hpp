#pragma once

#include <vector>

#include "watch/rows.hpp"

namespace stallmap::watch {

/// What a rank's fetches were blocked in, as shares of that time.
struct Blocked {
  double storage = 0;
  double reads = 0;  ///< of the time in storage
  double opens = 0;
};

/// From each rank's costs, summed over the same steps. A rank with too few looks is taken to be like the
/// others. With none at all, only bytes that had to be fetched make it storage.
std::vector<Blocked> blocked_in(const std::vector<Costs>& sums);

}  // namespace stallmap::watch
