#pragma once

#include <string_view>

#include "core/collective_rows.hpp"

namespace stallmap::formats {

/// Adds what one line of NCCL's INFO log says of the transports. The log is no stable interface, and writers
/// tear each other's lines, so a line that is not exactly as expected adds nothing.
void read_nccl_log_line(std::string_view line, core::TransportRow& transport);

}  // namespace stallmap::formats
