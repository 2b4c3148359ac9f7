#include "attribution/judge/store_limit.hpp"

#include <fmt/format.h>

#include "attribution/judge/thresholds.hpp"
#include "base/units.hpp"

namespace stallmap::attribution {

StoreLimit store_limit(const Ladder& ladder) {
  const bool small = ladder.request_bytes < threshold::kSmallRequestBytes;
  const auto fewer_requests = [&](const std::string& why) {
    return !small              ? std::string()
           : ladder.reads_rows ? "Read the rows in order, or from a copy on each node: " + why
                               : "Pack the samples into larger shards, which are read in order: " + why;
  };
  const std::string more_requests = "an object store that serves more requests a second";
  if (ladder.retry_share > threshold::kThrottled)
    return {"request_rate",
            fewer_requests(fmt::format("the store turns requests away, which takes {} of their time.",
                                       base::format_percent(ladder.retry_share))),
            more_requests};
  const double gain = ladder.trials.more_readers.gain;
  const std::string advice = ladder.first_byte_share < threshold::kMainPart
                                 ? ""
                                 : fewer_requests(base::format_percent(ladder.first_byte_share) +
                                                  " of a request's time passes before its first byte.");
  if (gain > threshold::kMoreThreadsGain)
    return {"latency", advice, "an object store that answers each request sooner"};
  // On a full link, first bytes wait behind the other answers too, but not for nearly all of the time.
  const bool waits = ladder.first_byte_share > threshold::kFirstByteBound;
  if (std::isnan(gain) || (waits && !small))
    return {"",
            "Before you buy, keep more requests in flight, with more read threads or workers: this run could "
            "not tell what that gains." +
                (advice.empty() ? "" : " " + advice),
            ""};
  if (waits) return {"request_rate", advice, more_requests};
  return {"bandwidth", "", "more bandwidth to the object store"};
}

}  // namespace stallmap::attribution
