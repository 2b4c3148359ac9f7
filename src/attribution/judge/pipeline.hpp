#pragma once

#include <string>

#include "attribution/timeline.hpp"
#include "record/diagnosis.hpp"

// What the imbalance of a job with a Schedule is made of.
namespace stallmap::attribution {

/// Adds the tables "parallelism" and "stages", and findings for a bubble, a long stage and uneven batches.
void add_parallelism(const Timeline& timeline, record::Diagnosis& diagnosis);

/// "stage", "batches" or "bubble". A bubble is there by design, so it is named only where the others are small.
std::string kind_of_imbalance(const Timeline& timeline);

std::size_t longest_stage(const Schedule& schedule);

/// Why the longest stage may have slow hardware, and not more work; empty if it cannot.
std::string doubt_about_stage(const Timeline& timeline);

}  // namespace stallmap::attribution
