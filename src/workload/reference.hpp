#pragma once

#include "record/reference.hpp"

namespace stallmap::workload {

void add_reference(record::Reference& reference);

}  // namespace stallmap::workload
