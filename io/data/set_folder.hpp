#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "base/workers.hpp"

// Writing a synthetic data set into a folder. All of it can block.
namespace stallmap::data {

/// Whether the folder holds a part of the set with that description. Throws a UsageError if it holds anything
/// else.
bool check_set_folder(const std::string& folder, const std::string& description);

/// Throws a UsageError unless there are the space and the inodes for so many more files.
void check_set_room(const std::string& folder, double files, double bytes_each);

/// Looks afresh, past what a network file system remembers of the folder.
bool sees_manifest(const std::string& folder);

/// Hands a file's pieces to its argument until that returns false, and returns whether it got to the end.
using FileMaker = std::function<bool(const std::function<bool(std::string_view)>&)>;

/// Returns whether it finished. Throws a MeasurementError.
using SetWriter = std::function<bool(const std::string& name, const FileMaker& make,
                                     std::atomic<std::uint64_t>& bytes, const base::Workers::StopFlag& stop)>;

/// For one thread. A file gets its name only once it is on storage, and is left out of the page cache.
SetWriter set_writer(const std::string& folder);

}  // namespace stallmap::data
