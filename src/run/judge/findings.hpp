#pragma once

#include <map>
#include <string>
#include <vector>

#include "attribution/evidence.hpp"
#include "run/judge/evidence.hpp"

namespace stallmap::run {

/// The run's timeline and ladder. It needs the probes gpu, prep, fetch and pipeline.
attribution::Evidence attribution_evidence(const RunEvidence& run);

/// What the reader must know about how the run was made.
std::vector<record::Finding> method_findings(const RunEvidence& evidence);

/// The share of a real GPU's step that its memory-bound kernels take; NaN if they were not timed.
double memory_share(const RunEvidence& evidence);
record::Finding gpu_bound_finding(const RunEvidence& evidence);

/// Those with which `run` calls the judge of links.
record::Attributes link_thresholds();

/// Of what the judge of links finds, the slow links that hold the all-reduce back.
std::vector<record::Finding> slow_links(const RunEvidence& evidence);

/// slow_link, and interference between the reads and the all-reduce.
void add_network_findings(const RunEvidence& evidence, std::vector<record::Finding>& findings);

}  // namespace stallmap::run
