#pragma once

#include "record/reference.hpp"

namespace stallmap::transport {

void add_reference(record::Reference& reference);

}  // namespace stallmap::transport
