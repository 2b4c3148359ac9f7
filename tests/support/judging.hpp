#pragma once

#include "session/feature.hpp"

namespace stallmap::test {

/// What the program concludes from a record of that feature.
inline record::Diagnosis diagnose(const session::Feature& feature, const record::RunRecord& record) {
  return session::Features({&feature, 1}).diagnose(record);
}

}  // namespace stallmap::test
