#pragma once

#include <string>

#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::meta {

record::Diagnosis diagnose_meta(const record::RunRecord& record);

std::string meta_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::meta
