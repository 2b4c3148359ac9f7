#pragma once

#include "record/reference.hpp"

namespace stallmap::attribution {

void add_reference(record::Reference& reference);

}  // namespace stallmap::attribution
