#pragma once

// All that other folders may use of this one.
#include "session/feature.hpp"

namespace stallmap::prep {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::prep
