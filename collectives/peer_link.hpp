#pragma once

#include <optional>
#include <string>

#include "core/peer_rows.hpp"
#include "device/copier.hpp"

namespace stallmap::collectives {

/// Names the class of link between two GPUs, such that sound pairs of one class and model run alike. `access`
/// is absent where the process sees only one of them.
std::string link_between(const core::PeerGpuRow& gpu, const core::PeerGpuRow& peer,
                         const std::optional<device::PeerAccess>& access);

}  // namespace stallmap::collectives
