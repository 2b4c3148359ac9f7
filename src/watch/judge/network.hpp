#pragma once

#include <vector>

#include "attribution/evidence.hpp"
#include "record/finding.hpp"
#include "record/record.hpp"

namespace stallmap::watch {

/// Slow links, from the job's own TCP traffic.
std::vector<record::Finding> slow_links(const record::RunRecord& record, const attribution::Timeline& timeline);
record::Attributes link_thresholds();

}  // namespace stallmap::watch
