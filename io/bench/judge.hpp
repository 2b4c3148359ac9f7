#pragma once

#include <string>

#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::bench {

record::Diagnosis diagnose_io(const record::RunRecord& record);

std::string io_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);
/// The file system that the probe "files" found.
std::string file_system_text(const record::RunRecord& record);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::bench
