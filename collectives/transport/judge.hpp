#pragma once

#include <string>

#include "record/diagnosis.hpp"

namespace stallmap::transport {

/// Adds the table "transport" and its findings, if the record has NCCL's account of its connections.
void add_transports(const record::RunRecord& record, bool sockets_wanted, record::Diagnosis& diagnosis);

/// What NCCL used, for the commands that know.
std::string transport_text(const record::Diagnosis& diagnosis);

}  // namespace stallmap::transport
