#pragma once

#include <string>

#include "record/diagnosis.hpp"
#include "record/figures.hpp"

namespace stallmap::peer {

record::Diagnosis diagnose_peer(const record::RunRecord& record);

std::string peer_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

void add_figures(const record::RunRecord& record, const record::Diagnosis& diagnosis, record::Figures& figures);

}  // namespace stallmap::peer
