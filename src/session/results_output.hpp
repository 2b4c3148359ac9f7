#pragma once

#include <ctime>

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "options/settings.hpp"
#include "record/diagnosis.hpp"
#include "session/feature.hpp"

namespace stallmap::session {

/// Sets the version, the command and the start.
void stamp(record::RunRecord& record, const std::string& command, std::time_t started);

/// --output, or else a new name.
std::string output_path(const options::Settings& settings, std::time_t started);
base::OutputFile open_output(const options::Settings& settings, const std::string& path);

/// 1 if a finding has the severity `fail`.
base::ExitStatus exit_status(const record::Diagnosis& diagnosis);

/// The end of a command that made its record from files: diagnoses it, saves it if `save`, and prints it.
record::Diagnosis conclude_offline(const Features& features, const options::Settings& settings,
                                   record::RunRecord record, const std::string& command, bool save);

/// The .h5 files in a folder, or else the path itself.
std::vector<std::string> results_files(const std::string& path);

}  // namespace stallmap::session
