#pragma once

#include <string>

#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::validate {

record::Diagnosis diagnose_validate(const record::RunRecord& record);

std::string validate_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::validate
