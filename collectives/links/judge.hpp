#pragma once

#include <string>

#include "output/printer.hpp"
#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::links {

record::Diagnosis diagnose_links(const record::RunRecord& record);

std::string links_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

/// The table of the rails' rates, and under it how the ports were chosen.
std::string rails_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_ports_under_test(output::Json& summary, const record::RunRecord& record,
                          const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::links
