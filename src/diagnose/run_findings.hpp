#pragma once

#include <string>
#include <vector>

#include "diagnose/run_evidence.hpp"

namespace stallmap::diagnose {

/// Hosts whose ranks are each bound to one core, though the node has at least two for each.
std::vector<std::string> hosts_bound_to_one_core(const RunEvidence& evidence);

/// Whether every rank has a whole CPU more than it has prep threads.
bool has_idle_cpus(const RunEvidence& evidence);

core::Finding slow_host_finding(const RunEvidence& evidence, core::Resource resource,
                                const std::vector<std::string>& hosts);

/// What the reader must know about how the run was made. `diagnosis` has its rates and its cache state.
std::vector<core::Finding> method_findings(const RunEvidence& evidence, const core::Diagnosis& diagnosis);

}  // namespace stallmap::diagnose
