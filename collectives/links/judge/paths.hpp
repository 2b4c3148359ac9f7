#pragma once

#include "collectives/links/judge/fabric.hpp"

namespace stallmap::links {

/// The last step of locate_faults(): pairs that are slower than their links and uplinks explain.
void add_slow_paths(const Fabric& fabric, std::vector<record::Finding>& findings);

}  // namespace stallmap::links
