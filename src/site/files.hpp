#pragma once

#include "options/settings.hpp"
#include "record/record.hpp"

namespace stallmap::site {

// These read a file into probes of the record, and throw a UsageError if it is unusable.
void store_topology(record::RunRecord& record, const std::string& path, const options::Settings& settings);
/// Ports that the record has are known by their GUID, and the rest by their description.
void store_cabling(record::RunRecord& record, const std::string& path);

}  // namespace stallmap::site
