#pragma once

// All that other folders may use of this one.
#include "compare/comparable.hpp"
#include "compare/judge.hpp"
#include "compare/losses.hpp"
#include "compare/options.hpp"
#include "compare/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::compare {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::compare
