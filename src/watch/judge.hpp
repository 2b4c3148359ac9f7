#pragma once

#include <optional>
#include <string>

#include "attribution/evidence.hpp"
#include "output/printer.hpp"
#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::watch {

record::Diagnosis diagnose(const record::RunRecord& record);
/// None if the steps can support no verdict.
std::optional<attribution::Evidence> evidence_of(const record::RunRecord& record);

std::string watch_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);
void add_json(output::Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis);
void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::watch
