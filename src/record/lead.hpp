#pragma once

#include <string>
#include <vector>

#include "record/diagnosis.hpp"

// The two lines that lead every summary: the answer, and what to do.
namespace stallmap::record {

inline constexpr std::size_t kMostAnswerWords = 30;

/// The finding in one short sentence, which leaves room for a few words on either side.
std::string claim_of(const Finding& finding);
/// The first failure, and how many follow it. Empty if there is none.
std::string failure_line(const std::vector<Finding>& findings);
/// The first sentences that fit become the headline, and the others its detail.
void lead_with(const std::vector<std::string>& sentences, Diagnosis& diagnosis);

/// A limiter's name as a person reads it, to whom a host is a machine.
std::string cause_in_words(const std::string& name);
/// What to do about the stall, whatever else is wrong. The diagnosis must have a verdict.
std::string advice_on_verdict(const Diagnosis& diagnosis);
/// With its gain over the job's rate, where that is known.
std::string remedy_text(const Remedy& remedy, base::SamplesPerSecond rate);
/// From the first failure, the verdict, the remedies or the warnings, unless the judge has said it.
/// `comparable` is whether the record has rates that a later run can be set against.
std::string next_step_of(const RunRecord& record, const Diagnosis& diagnosis, bool comparable);

}  // namespace stallmap::record
