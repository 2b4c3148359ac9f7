#pragma once

#include "compare/comparable.hpp"
#include "compare/losses.hpp"

namespace stallmap::compare {

/// What was added, is missing, was swapped or moved, or is set otherwise.
void compare_facts(const Comparable& old, const Comparable& now, std::vector<record::Finding>& findings);

/// Of what the compared rates do not show, such as one slow pair.
void add_new_warnings(const Comparable& old, const Comparable& now, std::vector<record::Finding>& findings);
/// The rates that the earlier run had and this one lacks, although it was the same command on the same hosts.
void add_missing_rates(const Comparable& old, const Comparable& now, std::vector<record::Finding>& findings);

/// Adds the table "changes", its thresholds, and findings for the rates that fell beyond the noise or are
/// drifting down. What the diagnosis already fails is not said again. A fall's part follows from the kind of
/// rate: `gpu_link` for "peer", `network` for "collective", `node` for "job", and else the part of that name.
void compare_rates(const Comparable& old, const Comparable& now, const Losses& losses,
                   record::Diagnosis& diagnosis);

/// The answer and what to do, from the findings, which must be in order of severity.
void add_lead(const Comparable& old, const Comparable& now, record::Diagnosis& diagnosis);

/// Of a record with the probes "baseline" and "current".
record::Diagnosis diagnose_compare(const record::RunRecord& record);

}  // namespace stallmap::compare
