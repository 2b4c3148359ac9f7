#pragma once

// All that other folders may use of this one.
#include "session/feature.hpp"

namespace stallmap::prep {

session::Feature feature();

}  // namespace stallmap::prep
