#pragma once

#include <string>

#include "record/diagnosis.hpp"

namespace stallmap::hang {

/// Adds the table "hang", and a finding for each cause, if the record has the scene of one. Returns the
/// sentence that leads; empty if there is no hang.
std::string add_hang(const record::RunRecord& record, record::Diagnosis& diagnosis);

/// The culprits' Python stacks; empty if there are none.
std::string stacks_text(const record::Diagnosis& diagnosis);

}  // namespace stallmap::hang
