#pragma once

// All that other folders may use of this one.
#include "session/feature.hpp"

namespace stallmap::report {

session::Feature feature();

}  // namespace stallmap::report
