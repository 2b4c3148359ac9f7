#pragma once

#include <string>

#include "core/collective_results.hpp"
#include "core/diagnosis.hpp"

// The table of nccl-tests. Sites' parsers look for the last line with "out-of-place", the first with
// "bandwidth", any with "FAILED", and rows of 13 fields, so nothing else that is printed may have those.
namespace stallmap::report {

std::string collective_header(const core::RunRecord& record);
/// `in_place` is null if the sweep was stopped between the two.
std::string collective_line(const core::RateRow& out_of_place, const core::RateRow* in_place);
std::string collective_lines(const core::Diagnosis& diagnosis);
/// Empty if the sweep did not reach its end, so that no parser takes it for a pass.
std::string collective_footer(const core::RunRecord& record, const core::Diagnosis& diagnosis);

}  // namespace stallmap::report
