#pragma once

#include <string_view>

#include "record/record.hpp"

namespace stallmap::world {

/// Whether a variable may be stored. Results files get mailed to vendors, so this is an allow-list of
/// settings that change performance, less any name that suggests a credential.
bool worth_recording(std::string_view name);

/// The variables of this process that are worth recording.
record::Attributes recorded_environment();

}  // namespace stallmap::world
