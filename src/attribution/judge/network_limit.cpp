#include "attribution/judge/network_limit.hpp"

#include <fmt/format.h>

#include "attribution/judge/thresholds.hpp"
#include "base/units.hpp"

namespace stallmap::attribution {

NetworkLimit network_limit(const Evidence& evidence, double stall) {
  const std::string fewer = "take fewer and larger steps, with a larger batch or by accumulating gradients.";
  const std::string sooner = "a network with half the latency";
  const std::string faster = "a network twice as fast";
  if (evidence.ladder && !std::isnan(evidence.ladder->latency_share)) {
    const double in_bytes = std::max(1 - evidence.ladder->latency_share, 0.0);
    if (evidence.ladder->latency_share > threshold::kMainPart)
      return {"latency", "To wait for the network less often, " + fewer, sooner, in_bytes, in_bytes};
    return {"bandwidth", "", faster, in_bytes, in_bytes};
  }
  const Traffic& traffic = evidence.timeline.job.value().traffic;
  if (!(traffic.gradient_bytes > 0) || evidence.timeline.mixed_collectives) return {"", "", faster};

  // A ring sends under twice the bytes over each link, and each call's in a piece for each rank.
  if (2 * traffic.bytes / threshold::kSlowestLink < threshold::kMainPart * stall) {
    return {"",
            fmt::format("A step sends only {}, so latency is the likely cause: {}",
                        base::format_size(traffic.bytes), fewer),
            sooner, 0, 0};
  }
  const double piece = traffic.bytes / traffic.calls / static_cast<double>(evidence.timeline.ranks.size());
  const double in_bytes = piece / (piece + threshold::kBytesInFlight);
  const double gradients = traffic.gradient_bytes / traffic.bytes;
  return {"", "", in_bytes < threshold::kMainPart ? faster + " in both bandwidth and latency" : faster,
          in_bytes * gradients, gradients};
}

}  // namespace stallmap::attribution
