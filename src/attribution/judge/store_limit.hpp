#pragma once

#include <string>

#include "attribution/evidence.hpp"

namespace stallmap::attribution {

/// What it is about an object store that limits its reads.
struct StoreLimit {
  std::string property;  ///< latency, request_rate or bandwidth; empty if the evidence does not tell
  std::string advice;    ///< that costs nothing; empty if there is none
  std::string purchase;  ///< follows "Get"; empty if it is too early to buy
};

StoreLimit store_limit(const Ladder& ladder);

}  // namespace stallmap::attribution
