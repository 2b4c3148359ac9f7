#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/rows.hpp"
#include "options/settings.hpp"
#include "record/finding.hpp"

// What the imports of one file for each rank share.
namespace stallmap::import {

/// The file, or those of the folder and of its subfolders, without hidden ones.
std::vector<std::string> files_at(const std::string& path);

/// The last number in a file's name, before its extensions.
std::optional<std::int64_t> rank_in_name(const std::string& path);

/// By rank, as --hosts gives them; none without it.
std::vector<std::string> given_hosts(const options::Settings& settings, std::int64_t ranks);

/// Throws a UsageError that says why none of the files was of use.
[[noreturn]] void refuse_all(const std::string& path, const char* kind,
                             const std::vector<FileProblemRow>& problems);

void add_file_problems(const record::RunRecord& record, std::vector<record::Finding>& findings);

}  // namespace stallmap::import
