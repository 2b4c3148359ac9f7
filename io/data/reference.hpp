#pragma once

#include "record/reference.hpp"

namespace stallmap::data {

void add_reference(record::Reference& reference);

}  // namespace stallmap::data
