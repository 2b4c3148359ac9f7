#pragma once

#include "record/diagnosis.hpp"

namespace stallmap::dataset {

record::Diagnosis diagnose_dataset(const record::RunRecord& record);

}  // namespace stallmap::dataset
