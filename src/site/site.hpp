#pragma once

// All that other folders may use of this one.
#include "session/feature.hpp"
#include "site/files.hpp"
#include "site/judge.hpp"
#include "site/rows.hpp"

namespace stallmap::site {

session::Feature feature();
void add_reference(record::Reference& reference);
/// What store_topology() stores.
void add_topology_reference(record::Reference& reference);

}  // namespace stallmap::site
