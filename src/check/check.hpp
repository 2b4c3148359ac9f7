#pragma once

#include "session/feature.hpp"

namespace stallmap::check {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::check
