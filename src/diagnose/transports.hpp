#pragma once

#include "core/diagnosis.hpp"

namespace stallmap::diagnose {

/// Adds the table "transport" and its findings, if the record has NCCL's account of its connections.
void add_transports(const core::RunRecord& record, core::Diagnosis& diagnosis);

}  // namespace stallmap::diagnose
