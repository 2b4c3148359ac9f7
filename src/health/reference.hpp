#pragma once

#include "record/reference.hpp"

namespace stallmap::health {

void add_survey_reference(record::Reference& reference);
void add_port_reference(record::Reference& reference);
void add_expectation_reference(record::Reference& reference);

}  // namespace stallmap::health
