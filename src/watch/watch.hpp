#pragma once

#include "session/feature.hpp"

namespace stallmap::watch {

session::Feature feature();

}  // namespace stallmap::watch
