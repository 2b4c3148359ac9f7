#pragma once

#include "app/command.hpp"
#include "device/step_work.hpp"

namespace stallmap::app {

OptionGroup workload_options();

/// Collective. `settings` over those of the workload that they name. The result has every workload option that
/// has a fixed default.
formats::Settings with_workload(world::World& world, const formats::Settings& settings);

/// What one sample costs the device, where the workload gives that in place of a step time. It is also put in
/// `stored`.
std::optional<device::WorkAmount> read_sample_work(const formats::Settings& settings, core::Attributes& stored);

/// Whether the step time is the user's, and not the default workload's.
bool step_time_given(const formats::Settings& settings);

inline constexpr std::int64_t kLargestBatch = 1 << 20;

}  // namespace stallmap::app
