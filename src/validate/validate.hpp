#pragma once

#include "session/feature.hpp"

namespace stallmap::validate {

session::Feature feature();

}  // namespace stallmap::validate
