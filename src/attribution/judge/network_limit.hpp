#pragma once

#include <string>

#include "attribution/evidence.hpp"

namespace stallmap::attribution {

/// What it is about the network that limits a real job.
struct NetworkLimit {
  std::string property;  ///< latency or bandwidth, if a trial measured it
  std::string advice;    ///< that costs nothing; empty if there is none
  std::string purchase;  ///< follows "Get"
  /// The least and the most of the network's time that goes in the gradients' bytes.
  double least_in_bytes = 0;
  double most_in_bytes = 1;
};

/// `stall` is what a step loses to the network, in seconds.
NetworkLimit network_limit(const Evidence& evidence, double stall);

}  // namespace stallmap::attribution
