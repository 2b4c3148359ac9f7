#pragma once

#include <map>
#include <string>

#include "diagnose/run_evidence.hpp"

namespace stallmap::diagnose {

/// The hosts whose link holds the all-reduce back, each with its rate over the median host's. A host counts if
/// it was slow with every partner, one of which was fast with somebody else.
std::map<std::string, double> slow_links(const RunEvidence& evidence);

/// slow_link, and interference between the reads and the all-reduce.
void add_network_findings(const RunEvidence& evidence, std::vector<core::Finding>& findings);

}  // namespace stallmap::diagnose
