#pragma once

#include <string>

#include "core/gpu_rows.hpp"

// Theoretical rates, at the highest clock. NaN where they are not known.
namespace stallmap::diagnose {

double peak_bytes_per_s(const core::GpuSpecRow& gpu);

/// Dense. Models of one architecture differ (an H20 has a seventh of an H100's rate), so the name must be a
/// known one.
double peak_flops_per_s(const core::GpuSpecRow& gpu, const std::string& name, core::Precision precision);

}  // namespace stallmap::diagnose
