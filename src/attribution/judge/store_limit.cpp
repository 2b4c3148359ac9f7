#include "attribution/judge/store_limit.hpp"

#include <fmt/format.h>

#include "attribution/judge/thresholds.hpp"
#include "base/units.hpp"

namespace stallmap::attribution {

StoreLimit store_limit(const Ladder& ladder) {
  const std::string shards = "Pack the samples into larger shards, which are read in order";
  const std::string more_requests = "an object store that serves more requests a second";
  if (ladder.retry_share > threshold::kThrottled)
    return {"request_rate",
            fmt::format("{}: the store turns requests away, which takes {} of their time.", shards,
                        base::format_percent(ladder.retry_share)),
            more_requests};
  const double gain = ladder.trials.more_readers.gain;
  const std::string advice = fmt::format("{}: {} of a request's time passes before its first byte.", shards,
                                         base::format_percent(ladder.first_byte_share));
  if (gain > threshold::kMoreThreadsGain)
    return {"latency", ladder.first_byte_share > threshold::kMainPart ? advice : "",
            "an object store that answers each request sooner"};
  // On a full link, first bytes wait behind the other answers too, but not for nearly all of the time.
  if (ladder.first_byte_share > threshold::kFirstByteBound)
    return {std::isnan(gain) ? "" : "request_rate", advice,
            std::isnan(gain) ? "a faster object store" : more_requests};
  if (std::isnan(gain)) return {"", "", "a faster object store"};
  return {"bandwidth", "", "more bandwidth to the object store"};
}

}  // namespace stallmap::attribution
