#pragma once

#include "session/feature.hpp"

namespace stallmap::html {

session::Feature feature();

}  // namespace stallmap::html
