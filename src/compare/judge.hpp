#pragma once

#include "compare/comparable.hpp"
#include "compare/losses.hpp"

namespace stallmap::compare {

/// What was added, is missing, was swapped or moved, or is set otherwise.
void compare_facts(const Comparable& old, const Comparable& now, std::vector<record::Finding>& findings);

/// Adds the table "changes", and findings for the rates that fell beyond the noise or are drifting down. What
/// `findings` already fail is not said again.
void compare_rates(const Comparable& old, const Comparable& now, const Losses& losses,
                   record::Diagnosis& diagnosis);

/// Of a record with the probes "baseline" and "current".
record::Diagnosis diagnose_compare(const record::RunRecord& record);

}  // namespace stallmap::compare
