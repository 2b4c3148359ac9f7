#pragma once

// All that other folders may use of this one.
#include "io/bench/file_facts.hpp"
#include "io/bench/foreign_flags.hpp"
#include "io/bench/job.hpp"
#include "io/bench/judge.hpp"
#include "io/bench/rows.hpp"
#include "io/bench/stonewall_file.hpp"
#include "io/bench/work_note.hpp"
#include "session/feature.hpp"

namespace stallmap::bench {

session::Feature feature();
void add_reference(record::Reference& reference);

}  // namespace stallmap::bench
