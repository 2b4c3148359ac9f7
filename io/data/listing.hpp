#pragma once

#include <string>

#include "io/data/source.hpp"

// The listing of the POSIX source.
namespace stallmap::data {

/// Throws a UsageError, with the cause and the cure, unless `folder` is one that this process can list.
void check_data_folder(const std::string& folder);

/// The regular files below `folder`. Folders are visited in a random order, so a listing that stops at a limit
/// is a random part of the tree. Only symbolic links cost a stat; they are followed, each folder once. Hidden,
/// broken, special and unreadable entries go to `skipped`.
Listing list_tree(const std::string& folder, const ListingLimits& limits, std::uint64_t seed,
                  record::SkipLog& skipped);

}  // namespace stallmap::data
