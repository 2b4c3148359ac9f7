#pragma once

// All that other folders may use of this one.
#include "run/judge.hpp"
#include "run/judge/evidence.hpp"
#include "run/judge/explorer.hpp"
#include "run/judge/limits.hpp"
#include "run/judge/shares.hpp"
#include "run/judge/thresholds.hpp"
#include "run/rows.hpp"
#include "session/feature.hpp"

namespace stallmap::run {

session::Feature feature();

}  // namespace stallmap::run
