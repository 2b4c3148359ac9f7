#pragma once

#include "core/record.hpp"

namespace stallmap::diagnose {

/// The rows of a table, whatever became of its probe: one that was stopped keeps what it had finished.
template <class Row>
std::vector<Row> stored_rows(const core::RunRecord& record, const std::string& probe, const char* table) {
  const core::ProbeRecord* found = record.find_probe(probe);
  return found == nullptr ? std::vector<Row>{} : core::from_table<Row>(found->table(table));
}

}  // namespace stallmap::diagnose
