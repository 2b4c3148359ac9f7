#pragma once

#include <string>
#include <vector>

#include "attribution/judge/model_fit.hpp"

namespace stallmap::attribution {

/// Slow GPUs, links and hosts, whether or not they limit the job, and time that has no recorded cause.
void add_findings(const Evidence& evidence, const Breakdown& step, const FittedModel& model,
                  std::vector<record::Finding>& findings);

/// Says which property of the limiter binds, and lists what to do: first the free changes that a trial showed
/// to help. `diagnosis` has its limiter and what-ifs.
void add_remedies(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis);

/// The same for a real job, in PyTorch's words. Each gain comes from a replay with that change.
void add_job_remedies(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis);

/// What to add to the advice to buy storage; empty unless later epochs would not need it.
std::string first_epoch_only(const record::Diagnosis& diagnosis);

/// Adds the tables node_shares and what_if_curves.
void add_details(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis);

/// Gives the verdict its text and its detail. `diagnosis` has a limiter, its shares and its what-ifs.
void word_verdict(const Timeline& timeline, record::Diagnosis& diagnosis);
void word_job_verdict(const Evidence& evidence, const FittedModel& model, record::Diagnosis& diagnosis);
/// Whether its stall for CPU is mostly in taking batches from the workers, with too little prep to explain it.
bool mostly_hands_over(const RealJob& job);

}  // namespace stallmap::attribution
