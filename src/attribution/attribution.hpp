#pragma once

#include <string>

#include "attribution/evidence.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::attribution {

/// Adds the job's rate, the shares of a step, who was late, slow parts, the verdict, what-ifs and remedies.
/// Where the evidence supports no verdict, that is inconclusive and there are no what-ifs.
void attribute(const Evidence& evidence, record::Diagnosis& diagnosis);

/// Both are clauses. `advice` may be empty.
record::Verdict no_verdict(const std::string& reason, const std::string& advice);

/// Sets the job's rate against the one that the user observed, if the settings have that.
void check_against_observed(const record::Attributes& settings, record::Diagnosis& diagnosis);

}  // namespace stallmap::attribution
