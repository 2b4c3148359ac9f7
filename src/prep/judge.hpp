#pragma once

#include <string>

#include "output/printer.hpp"
#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::prep {

record::Diagnosis diagnose_prep(const record::RunRecord& record);

std::string prep_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

void add_json(output::Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis);

}  // namespace stallmap::prep
