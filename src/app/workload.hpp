#pragma once

#include "app/command.hpp"

namespace stallmap::app {

OptionGroup workload_options();

/// Collective. `settings` over those of the workload that they name. The result has every workload option that
/// has a fixed default.
formats::Settings with_workload(world::World& world, const formats::Settings& settings);

inline constexpr std::int64_t kLargestBatch = 1 << 20;

}  // namespace stallmap::app
