#pragma once

#include <string>
#include <vector>

#include "options/settings.hpp"

// Files of options. A name is a long option, in any case and with '_' or '-'. The readers throw a UsageError
// that gives the line, also for a name that is set twice.
namespace stallmap::options {

/// Lines of "name = value", under optional "[command]" headings. A '#' or ';' that follows a space or begins a
/// line begins a comment, unless it is in a quoted value.
std::vector<Setting> parse_ini_settings(const std::string& text, const std::string& path);

/// A mapping of names to values, and of commands to such mappings.
std::vector<Setting> parse_yaml_settings(const std::string& text, const std::string& path);

/// YAML if the path says so, or else if its first entry is written "name: value".
std::vector<Setting> parse_settings(const std::string& text, const std::string& path);

}  // namespace stallmap::options
