#pragma once

#include <string>

#include "attribution/evidence.hpp"
#include "output/printer.hpp"
#include "record/diagnosis.hpp"
#include "record/figures.hpp"
#include "record/record.hpp"

namespace stallmap::run {

/// The rates, shares, limiter and what-ifs of a record of `run`.
record::Diagnosis diagnose_run(const record::RunRecord& record);

/// Its timeline and its ladder; none if it measured too little of them.
std::optional<attribution::Evidence> evidence_of(const record::RunRecord& record);

std::string run_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

void add_json(output::Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis);

}  // namespace stallmap::run
