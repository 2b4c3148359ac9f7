#pragma once

// All that other folders may use of this one.
#include "import/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::import {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::import
