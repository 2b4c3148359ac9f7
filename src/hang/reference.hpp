#pragma once

#include "record/reference.hpp"

namespace stallmap::hang {

void add_reference(record::Reference& reference);

}  // namespace stallmap::hang
