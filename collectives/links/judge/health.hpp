#pragma once

#include "record/finding.hpp"
#include "record/record.hpp"

namespace stallmap::links {

/// Ports that are down or went down, paths that are dead, and counters that rose. Counters become evidence in a
/// finding that already names their port, and else a finding of their own.
void add_link_health(const record::RunRecord& record, std::vector<record::Finding>& findings);

/// The hosts whose ports did not count what the probe sent: it went some other way.
std::vector<std::string> unconfirmed_hosts(const record::ProbeRecord& probe);

}  // namespace stallmap::links
