#pragma once

#include <string>

#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::links {

record::Diagnosis diagnose_links(const record::RunRecord& record);

std::string links_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::links
