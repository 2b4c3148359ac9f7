#pragma once

#include <optional>
#include <string>

#include "collectives/transport/wire.hpp"

namespace stallmap::transport {

/// The entry of a RoCE port's table of addresses to send from: the site's NCCL_IB_GID_INDEX if that one is in
/// use, or else RoCE v2 before v1, and IPv4 before IPv6 before link-local. The indices differ between nodes.
/// Nothing if the table is empty.
std::optional<int> choose_gid(const VerbsPort& port, const std::string& root = "");

/// One of the site's NCCL settings. Nothing if it is unset, negative or no number.
std::optional<int> site_number(const char* variable);

}  // namespace stallmap::transport
