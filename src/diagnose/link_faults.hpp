#pragma once

#include <map>

#include "core/diagnosis.hpp"
#include "core/link_rows.hpp"

// Which host or path explains the rates between the nodes of one rail.
namespace stallmap::diagnose {

namespace link_threshold {
inline constexpr double kFail = 0.92;
inline constexpr double kWarn = 0.95;
inline constexpr double kSlowPath = 0.75;
inline constexpr double kConfirmed = 0.9;
inline constexpr double kOfLineRate = 0.7;
inline constexpr double kCongested = 2;
}  // namespace link_threshold

struct RailVerdict {
  double typical = NAN;  ///< the median host's rate
  std::vector<core::LinkRateRow> links;
  std::vector<core::Finding> findings;
};

/// `pairs` are of one rail and one kind of memory. `nics` gives each host's port.
RailVerdict judge_rail(const std::vector<core::PairRateRow>& pairs,
                       const std::map<std::string, std::string>& nics);

}  // namespace stallmap::diagnose
