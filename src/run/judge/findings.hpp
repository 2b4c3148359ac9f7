#pragma once

#include <map>
#include <string>
#include <vector>

#include "run/judge/evidence.hpp"
#include "run/judge/model_fit.hpp"

namespace stallmap::run {

/// Hosts whose ranks are each bound to one core, though the node has at least two for each.
std::vector<std::string> hosts_bound_to_one_core(const RunEvidence& evidence);

/// Whether every rank has a whole CPU more than it has prep threads.
bool has_idle_cpus(const RunEvidence& evidence);

record::Finding slow_host_finding(const RunEvidence& evidence, record::Resource resource,
                                  const std::vector<std::string>& hosts);

/// What the reader must know about how the run was made. `diagnosis` has its rates and its cache state.
std::vector<record::Finding> method_findings(const RunEvidence& evidence, const record::Diagnosis& diagnosis);

/// Says which property of the limiter binds, and lists what to do: first the free changes that a trial showed
/// to help. `diagnosis` has its limiter and what-ifs.
void add_remedies(const RunEvidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis);

/// Adds the tables node_shares and what_if_curves.
void add_details(const RunEvidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis);

/// A finding for each GPU whose step is slower than the median GPU's, with what its telemetry says.
void add_slow_gpus(const RunEvidence& evidence, std::vector<record::Finding>& findings);

/// Whether memory bandwidth or arithmetic takes most of a real GPU's `compute_seconds`.
void add_gpu_bound(const RunEvidence& evidence, double compute_seconds, record::Diagnosis& diagnosis);

/// Those with which `run` calls the judge of links.
record::Attributes link_thresholds();

/// Of what the judge of links finds, the slow links that hold the all-reduce back.
std::vector<record::Finding> slow_links(const RunEvidence& evidence);

/// slow_link, and interference between the reads and the all-reduce.
void add_network_findings(const RunEvidence& evidence, std::vector<record::Finding>& findings);

/// The one sentence that leads the output. `diagnosis` has a limiter, its shares and its what-ifs.
std::string verdict_sentence(const RunEvidence& evidence, const record::Diagnosis& diagnosis);

}  // namespace stallmap::run
