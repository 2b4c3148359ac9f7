#include "watch/judge/blocked.hpp"

#include "watch/judge/thresholds.hpp"

namespace stallmap::watch {
namespace {

double in_storage(const Costs& costs) {
  return costs.looks_in_read + costs.looks_in_open + costs.looks_in_socket;
}

double looks(const Costs& costs) {
  return in_storage(costs) + costs.looks_elsewhere;
}

}  // namespace

std::vector<Blocked> blocked_in(const std::vector<Costs>& sums) {
  Costs all;
  for (const Costs& sum : sums) all.add(sum, 1);
  std::vector<Blocked> shares;
  for (const Costs& sum : sums) {
    const Costs& seen = looks(sum) >= watch_threshold::kLeastLooks ? sum : all;
    if (looks(seen) < watch_threshold::kLeastLooks) {
      shares.push_back(sum.storage_bytes > 0 ? Blocked{.storage = 1, .reads = 1} : Blocked{});
    } else if (in_storage(seen) == 0) {
      shares.emplace_back();
    } else {
      shares.push_back({.storage = in_storage(seen) / looks(seen),
                        .reads = seen.looks_in_read / in_storage(seen),
                        .opens = seen.looks_in_open / in_storage(seen)});
    }
  }
  return shares;
}

}  // namespace stallmap::watch
