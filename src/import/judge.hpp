#pragma once

#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::import {

record::Diagnosis diagnose_import(const record::RunRecord& record);

std::string import_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::import
