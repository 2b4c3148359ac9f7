#pragma once

#include "session/feature.hpp"

namespace stallmap::validate {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::validate
