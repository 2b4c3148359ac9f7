#pragma once

#include <vector>

#include "core/gpu_rows.hpp"
#include "core/record.hpp"

namespace stallmap::diagnose {

/// One row for each test of each GPU and each NUMA node, in the order in which they ran.
std::vector<core::GpuResultRow> gpu_results(const core::RunRecord& record);

/// One row for each GPU model and precision.
std::vector<core::RooflineRow> rooflines(const core::RunRecord& record,
                                         const std::vector<core::GpuResultRow>& results);

}  // namespace stallmap::diagnose
