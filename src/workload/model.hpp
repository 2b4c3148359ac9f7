#pragma once

#include "options/command.hpp"
#include "options/settings.hpp"
#include "record/record.hpp"

namespace stallmap::workload {

options::OptionGroup model_options();

/// Adds what follows from a model's size and parallel degrees on so many ranks: its collectives, its bubble
/// and, unless one is given, its step time. Without --parameters it adds nothing.
void derive_from_model(options::Settings& settings, int ranks, record::Attributes& stored);

}  // namespace stallmap::workload
